// The map on the page: its view, its layers, and the place on it that is being inspected.

const byId = (id) => document.getElementById(id);

// Strings become text nodes, so users' names are never read as markup.
function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

const SLOW_MILLISECONDS = 30, FLIGHT_MILLISECONDS = 700, MOST_BADGES = 60;
const REACH_PIXELS = 14, BADGE_PIXELS = 10, CELL_PIXELS = 3;

class Viewer {
  // `listeners` has `inspect(cell, place, pixel)`; and `enter()` and `leave()`, for zooming into and out of a close-up.
  // What is inspected lies under the `pointer`, a position in the window, or else under the keys' `cursor`, a place.
  constructor(content, listeners) {
    Object.assign(this, { content, listeners, view: WHOLE, chosen: null, hovered: null, flight: 0 });
    Object.assign(this, { badges: [], spots: [], pointer: null, cursor: null, overlay: byId("overlay") });
    new ResizeObserver(() => this.scene && this.paint()).observe(this.overlay);
  }

  // `outer` is the scene that a close-up lies in.
  show(scene, view = WHOLE, outer = scene) {
    Object.assign(this, { scene, outer, hovered: null });
    this.view = this.kept(view);
    this.centerCursor();
    this.paint();
  }

  centerCursor() {
    this.cursor &&= [this.view.x, this.view.y];
  }

  kept({ x, y, reach }) {
    reach = Math.min(1, Math.max(reach, 1 / this.scene.deepest));
    const inside = (value) => Math.min(1 - reach, Math.max(reach - 1, value));
    return { x: inside(x), y: this.scene.flat ? 0 : inside(y), reach };
  }

  // While a large map moves, its last picture is stretched; it is drawn afresh once it rests.
  move(view) {
    this.view = this.kept(view);
    clearTimeout(this.resting);
    if (this.painted.cost < SLOW_MILLISECONDS) return this.paint();
    const was = this.painted.view, { x, y, reach } = this.view, scale = was.reach / reach;
    const shift = [was.x - x, y - was.y].map((step) => `${(50 * step) / reach}%`);
    byId("ground").style.transform = `translate(${shift}) scale(${scale}, ${this.scene.flat ? 1 : scale})`;
    this.paintOverlay();
    this.resting = setTimeout(() => this.paint(), 120);
  }

  // Resolves to whether it arrived. The target stays in sight all the way, however deep the zoom.
  async fly(target) {
    const from = this.view, to = this.kept(target), flight = ++this.flight, start = performance.now();
    const apart = Math.max(Math.abs(to.x - from.x), Math.abs(to.y - from.y));
    const top = this.kept(apart > Math.max(from.reach, to.reach) ? { ...from, reach: 1.5 * apart } : from);
    const turn = top.reach > from.reach ? 0.4 : 0, still = matchMedia("(prefers-reduced-motion: reduce)").matches;
    for (let time = 0; time < 1 && !still; time = (performance.now() - start) / FLIGHT_MILLISECONDS) {
      const eased = time * time * (3 - 2 * time);
      this.move(eased < turn ? between(from, top, eased / turn) : between(top, to, (eased - turn) / (1 - turn)));
      await new Promise(requestAnimationFrame);
      if (flight !== this.flight) return false;
    }
    this.view = to;
    this.centerCursor();
    this.paint();
    return true;
  }

  zoom(factor, [x, y] = this.cursor ?? [this.view.x, this.view.y]) {
    const { view } = this, reach = this.kept({ ...view, reach: view.reach / factor }).reach, shrink = reach / view.reach;
    this.flight++;
    if (factor < 1 && view.reach === 1) return this.listeners.leave();
    if (factor > 1 && this.listeners.enter()) return;
    this.move({ x: x + (view.x - x) * shrink, y: y + (view.y - y) * shrink, reach });
  }

  pan(right, up) {
    const { x, y, reach } = this.view;
    this.flight++;
    this.move({ x: x + right * reach, y: y + up * reach, reach });
  }

  // The view follows the cursor as far as it can, so the same keys pan.
  moveCursor(right, up) {
    const { view } = this, [x, y] = this.cursor ?? [view.x, view.y];
    const inside = (value) => Math.min(1 - view.reach / 1000, Math.max(view.reach / 1000 - 1, value));
    this.pointer = null;
    this.cursor = [inside(x + right * view.reach), this.scene.flat ? 0 : inside(y + up * view.reach)];
    this.flight++;
    this.move({ x: this.cursor[0], y: this.cursor[1], reach: view.reach });
  }

  placeOf({ clientX, clientY }) {
    const { left, top, width } = this.overlay.getBoundingClientRect(), { x, y, reach } = this.view;
    const across = (2 * (clientX - left)) / width - 1, up = 1 - (2 * (clientY - top)) / width;
    return [x + across * reach, this.scene.flat ? up : y + up * reach];
  }

  positionOf(place) {
    const { left, top, width } = this.overlay.getBoundingClientRect(), [x, y] = this.scene.pixel(place, this.view, width);
    return { clientX: left + x, clientY: top + y };
  }

  // The nearest in reach wins. A finding's own cells count as a little way off, so that a speck beside it can be hit.
  findingAt(position) {
    const { left, top } = this.overlay.getBoundingClientRect(), cell = this.scene.cellAt(...this.placeOf(position));
    const distance = ([x, y]) => Math.hypot(position.clientX - left - x, position.clientY - top - y);
    const candidates = [
      ...this.badges.map(({ finding, place }) => [distance(place) - BADGE_PIXELS, finding]),
      ...this.spots.map(({ finding, spot }) => [distance(spot), finding]),
      ...this.scene.marks.filter((mark) => mark.cells.includes(cell)).map(({ finding }) => [CELL_PIXELS, finding]),
    ];
    return candidates.reduce((best, one) => (one[0] < best[0] ? one : best), [REACH_PIXELS])[1];
  }

  pointAt(pointer) {
    const hadCursor = this.cursor !== null;
    Object.assign(this, { pointer, cursor: null });
    if (this.inspect() || hadCursor) this.paintOverlay();
    this.overlay.style.cursor = pointer && this.findingAt(pointer) !== undefined ? "pointer" : "";
  }

  // Every painting asks anew, since the map may have moved. Returns whether the region is another than before.
  inspect() {
    const { scene, pointer } = this, place = pointer ? this.placeOf(pointer) : this.cursor;
    const cell = place ? scene.cellAt(...place) : undefined, region = cell === undefined ? null : scene.owners[cell];
    this.listeners.inspect(cell, place, place && this.positionOf(place));
    if (region === (this.hovered?.region ?? null)) return false;
    const cells = scene.cellsOf(region);
    this.hovered = region === null ? null : { region, cells, outline: scene.outline(cells) };
    return true;
  }

  paint() {
    const start = performance.now(), pen = new Pen(byId("ground"), this.scene, this.view);
    clearTimeout(this.resting);
    pen.ground(this.content.classes, this.content.ink);
    pen.context.getImageData(0, 0, 1, 1); // Canvases draw lazily; this makes the cost show now.
    byId("ground").style.transform = "";
    this.painted = { view: this.view, cost: performance.now() - start };
    this.paintOverlay();
  }

  paintOverlay() {
    const pen = new Pen(this.overlay, this.scene, this.view), { marks } = this.scene;
    this.overlay.classList.toggle("zoomed", this.view.reach < 1);
    this.inspect();
    if (this.hovered) {
      pen.fill(this.hovered.cells, "#fff", 0.35);
      pen.stroke(this.hovered.outline, this.content.ink, 1.5);
    }
    const spots = marks.map(({ finding, spot }) => ({ finding, spot: pen.pixel(spot) }));
    this.spots = spots.filter(({ spot }) => pen.holds(spot));
    this.badges = [];
    const chosen = marks.filter((mark) => mark.finding === this.chosen);
    for (const mark of marks) pen.stroke(mark.outline, this.colorOf(mark), chosen.includes(mark) ? 3 : 2);
    for (const mark of new Set([...chosen, ...marks])) this.paintMark(pen, mark, chosen.includes(mark));
    for (const badge of [...this.badges].reverse()) this.paintBadge(pen, badge);
    if (this.cursor) pen.crosshair(pen.pixel(this.cursor), this.content.ink);
    this.paintOverview();
    this.writeAxes();
  }

  colorOf({ finding }) {
    return this.content.kinds[this.content.findings[finding].kind];
  }

  paintMark(pen, mark, chosen) {
    const color = this.colorOf(mark), spot = pen.pixel(mark.spot), tiny = !((mark.size / this.view.reach) * pen.size > 36);
    if (chosen && mark.ball && !tiny) pen.box(mark.ball, color, 1.5, [6, 4]);
    if (!pen.holds(spot)) return;
    if (tiny) pen.circle(spot, this.badges.length < MOST_BADGES ? 11 : 4, color);
    if (mark.witnessed && (chosen || tiny)) pen.circle(spot, tiny ? 3 : 5, "#fff", color);
    if (this.badges.length >= MOST_BADGES) return;
    const apart = (a, b, pixels) => Math.hypot(a[0] - b[0], a[1] - b[1]) > pixels;
    const free = (place) =>
      pen.holds(place, 14) &&
      this.badges.every((badge) => apart(place, badge.place, 24)) &&
      this.spots.every((other) => apart(place, other.spot, 18));
    const turns = [-3, 1, -1, 3, -2, 0, 4, 2].map((eighth) => (eighth * Math.PI) / 4);
    const place = turns.map((turn) => [spot[0] + 32 * Math.cos(turn), spot[1] + 32 * Math.sin(turn)]).find(free);
    if (place) this.badges.push({ finding: mark.finding, place, spot });
  }

  // Islands' badges are round, and protrusions' square.
  paintBadge({ context }, badge) {
    const { place: [x, y], spot } = badge, text = `${badge.finding + 1}`, color = this.colorOf(badge);
    const half = Math.max(10, 4 * text.length + 3), round = this.content.findings[badge.finding].kind === "island";
    Object.assign(context, { strokeStyle: color, fillStyle: color, lineWidth: 1.2, globalAlpha: 1 }).beginPath();
    context.moveTo(x + 0.8 * (spot[0] - x), y + 0.8 * (spot[1] - y));
    context.lineTo(x, y);
    context.stroke();
    Object.assign(context, { strokeStyle: "#fff" }).beginPath();
    context.roundRect(x - half, y - 10, 2 * half, 20, round ? 10 : 3);
    context.fill();
    context.stroke();
    Object.assign(context, { fillStyle: "#fff", font: "bold 12px system-ui", textAlign: "center", textBaseline: "middle" });
    context.fillText(text, x, y + 1);
  }

  paintOverview() {
    const canvas = byId("overview"), { outer } = this;
    if (!canvas.clientWidth) return;
    const pen = new Pen(canvas, outer, WHOLE), near = outer !== this.scene;
    if (outer.thumbnail?.width === canvas.width) pen.context.putImageData(outer.thumbnail, 0, 0);
    else {
      pen.ground(this.content.classes, this.content.ink, false);
      outer.thumbnail = pen.context.getImageData(0, 0, canvas.width, canvas.height);
    }
    const [x, y, reach] = near ? this.content.findings[this.scene.marks[0].finding].view : Object.values(this.view);
    const tall = outer.flat ? 1 : reach;
    if (reach < 0.05) pen.circle(pen.pixel([x, y]), 6, "#000");
    else if (reach < 1) pen.box([x - reach, y - tall, x + reach, y + tall], "#000", 2);
  }

  // Returns the value of an axis at a place of the square.
  valueAt(axis, place) {
    const [low, high] = this.scene.axes[axis].ends;
    return low / 2 + high / 2 + place * (high / 2 - low / 2);
  }

  writeAxes() {
    const { x, y, reach } = this.view, widths = [];
    [["across", "left", x], ["up", "bottom", y]].forEach(([id, side, middle], axis) => {
      byId(id).replaceChildren();
      if (axis >= this.scene.axes.length) return;
      const low = this.valueAt(axis, middle - reach), high = this.valueAt(axis, middle + reach);
      byId(id).append(element("b", {}, this.scene.axes[axis].title));
      for (const value of ticks(low, high, this.overlay.clientWidth < 400 ? 4 : 7)) {
        const style = `${side}: ${(100 * (value - low)) / (high - low)}%`;
        byId(id).append(element("span", { style }, numeral(value, 12)));
      }
      widths.push(numeral(high - low, 2));
    });
    byId("scale").textContent = `View: ${widths.join(" × ")}`;
  }
}

function numeral(value, digits) {
  const rounded = Number(value.toPrecision(digits)), size = Math.abs(rounded);
  return size && (size < 1e-4 || size >= 1e7) ? rounded.toExponential() : `${rounded}`;
}

function ticks(low, high, most) {
  const power = 10 ** Math.floor(Math.log10((high - low) / most)), values = [];
  const step = [1, 2, 5, 10].map((factor) => factor * power).find((size) => (high - low) / size <= most);
  for (let i = Math.ceil(low / step - 1e-6); i <= high / step + 1e-6 && values.length < 9; i++) values.push(i * step);
  return values;
}

// Zooms at a steady rate about the one point that both views have in the same place.
function between(from, to, time) {
  const reach = from.reach * (to.reach / from.reach) ** time;
  const share = Math.abs(to.reach / from.reach - 1) < 1e-3 ? time : (from.reach - reach) / (from.reach - to.reach);
  return { x: from.x + share * (to.x - from.x), y: from.y + share * (to.y - from.y), reach };
}
