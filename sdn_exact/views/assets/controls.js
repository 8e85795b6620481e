// The mouse, fingers and keys that work the map. `choose` is called with the number of a finding that is picked on it.

const gap = (a, b) => Math.hypot(a.clientX - b.clientX, a.clientY - b.clientY);

function followPointer(viewer, choose) {
  const canvas = viewer.overlay, fingers = new Map();
  let travelled = 0;
  canvas.addEventListener("wheel", (event) => {
    const hasAll = viewer.view.reach === 1 && viewer.outer === viewer.scene;
    if (hasAll && event.deltaY > 0 && !event.ctrlKey) return; // There is no zooming out, so the page scrolls.
    event.preventDefault();
    viewer.zoom(Math.exp(-event.deltaY * (event.deltaMode ? 0.08 : event.ctrlKey ? 0.01 : 0.003)), viewer.placeOf(event));
  }, { passive: false });
  canvas.onpointerdown = (event) => {
    travelled = 0;
    fingers.set(event.pointerId, event);
    canvas.setPointerCapture(event.pointerId);
  };
  canvas.onpointermove = (event) => {
    const last = fingers.get(event.pointerId), other = [...fingers.values()].find((finger) => finger !== last);
    if (!last) return viewer.pointAt(event);
    fingers.set(event.pointerId, event);
    travelled += gap(event, last);
    viewer.pointer = viewer.cursor = null;
    if (other) return viewer.zoom(gap(event, other) / gap(last, other) || 1, viewer.placeOf(other));
    viewer.pan((2 * (last.clientX - event.clientX)) / canvas.clientWidth, (2 * (event.clientY - last.clientY)) / canvas.clientWidth);
  };
  canvas.onpointerup = canvas.onpointercancel = (event) => fingers.delete(event.pointerId);
  canvas.onpointerleave = () => viewer.pointer && viewer.pointAt(null);
  canvas.onclick = (event) => {
    if (travelled >= 8) return;
    const finding = viewer.findingAt(event);
    viewer.pointAt(finding === undefined ? event : null);
    if (finding !== undefined) choose(finding);
  };
  canvas.ondblclick = (event) => viewer.findingAt(event) === undefined && viewer.zoom(3, viewer.placeOf(event));
  // A finger leaves no event when it is gone, and scrolling may take the map from under the mouse.
  addEventListener("pointerdown", (event) => event.target !== canvas && viewer.pointAt(null));
  addEventListener("scroll", () => (viewer.pointer ? viewer.pointAt(null) : viewer.inspect()));
}

// The `shortcuts` work wherever the focus is. The arrows and Enter have other uses, so they need it on the map.
function followKeys(viewer, choose, shortcuts) {
  const canvas = viewer.overlay;
  const arrow = (right, up) => (event) => {
    const step = event.shiftKey ? 1 / 80 : 1 / 8;
    viewer.moveCursor(right * step, up * step);
  };
  const onMap = { ArrowLeft: arrow(-1, 0), ArrowRight: arrow(1, 0), ArrowDown: arrow(0, -1), ArrowUp: arrow(0, 1) };
  onMap.Enter = () => {
    const finding = viewer.cursor ? viewer.findingAt(viewer.positionOf(viewer.cursor)) : undefined;
    if (finding !== undefined) choose(finding);
  };
  addEventListener("keydown", (event) => {
    const action = (event.target === canvas && onMap[event.key]) || shortcuts[event.key];
    if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    action(event);
  });
  canvas.onfocus = () => canvas.matches(":focus-visible") && viewer.moveCursor(0, 0);
  canvas.onblur = () => viewer.cursor && viewer.pointAt(null);
}
