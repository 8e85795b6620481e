// The list of findings, the key and the tooltip, joined to the map.

const content = JSON.parse(byId("content").textContent);
const loaded = [];
const sceneOf = (number) => (loaded[number] ??= Scene.load({ ...content.maps[number], number }));
const viewer = new Viewer(content, { inspect: showTip, enter, leave });

async function open(number, view) {
  const scene = await sceneOf(number);
  viewer.show(scene, view, await sceneOf(scene.parent ?? number));
  byId("caption").textContent = scene.caption;
  const swatch = (style, text) => element("li", {}, element("i", { style }), text);
  const classes = [...new Set(scene.labels)].sort((a, b) => a - b).map((label) => content.classes[label]);
  const kinds = [...new Set(scene.marks.map(({ finding }) => content.findings[finding].kind))];
  byId("key").replaceChildren(
    ...classes.map(([name, color]) => swatch(`background: ${color}`, name)),
    ...kinds.map((kind) => swatch(`border: 2px solid ${content.kinds[kind]}`, kind)),
    ...(kinds.length ? [swatch("border-style: dashed", "limiting ball")] : []),
  );
}

const viewOf = ({ view: [x, y, reach] }) => ({ x, y, reach: 1.3 * reach });

async function leave() {
  const { parent, marks } = viewer.scene;
  if (parent != null) await open(parent, viewOf(content.findings[marks[0].finding]));
}

// Zooming in leads to a close-up where zooming out of it led to, and wherever the map can go no deeper.
function enter() {
  const { view, scene } = viewer, isDeepest = view.reach <= 1.001 / scene.deepest;
  const inSight = (finding) => {
    if (finding?.near == null || finding.map !== scene.number) return false;
    const { x, y, reach } = viewOf(finding);
    return view.reach <= 1.001 * reach && Math.max(Math.abs(x - view.x), Math.abs(y - view.y)) <= view.reach;
  };
  const finding = [content.findings[viewer.chosen], ...(isDeepest ? content.findings : [])].find(inSight);
  if (finding) open(finding.near);
  return finding !== undefined;
}

async function choose(index) {
  const finding = content.findings[index], item = byId("findings").children[index];
  document.querySelector(".details")?.remove();
  for (const other of byId("findings").children) {
    other.classList.toggle("chosen", other === item);
    other.firstChild.setAttribute("aria-expanded", other === item);
  }
  item.append(details(finding));
  item.scrollIntoView({ block: "nearest" });
  item.firstChild.scrollIntoView({ block: "nearest" });
  viewer.chosen = index;
  if (finding.map === null) return viewer.paintOverlay();
  await leave();
  if (viewer.scene !== (await sceneOf(finding.map))) await open(finding.map);
  if ((await viewer.fly(viewOf(finding))) && finding.near !== null) await open(finding.near);
}

function chooseNext(step) {
  const count = content.findings.length, index = ((viewer.chosen ?? Math.max(-1, -step - 1)) + step + count) % count;
  if (!count) return;
  if (document.activeElement !== viewer.overlay) byId("findings").children[index].firstChild.focus();
  choose(index);
}

// It keeps to the slice on show, which is that of the chosen finding.
async function showAll() {
  await leave();
  await viewer.fly(WHOLE);
}

function showTip(cell, place, position) {
  const tip = byId("tip"), { scene, view } = viewer;
  tip.hidden = cell === undefined;
  if (tip.hidden) return;
  const region = scene.owners[cell], pattern = scene.patterns[0] && scene.patterns[region];
  const digits = 4 - Math.floor(Math.log10(view.reach));
  const where = scene.axes.map(({ title }, axis) => `${title} = ${numeral(viewer.valueAt(axis, place[axis]), digits)}`);
  tip.replaceChildren(
    element("b", {}, content.classes[scene.labels[cell]][0], scene.numbered ? ` · region ${region}` : ""),
    element("code", {}, pattern || "sampled"),
    element("span", {}, where.join(", ")),
  );
  const beside = (at, size, room) => `${at + 16 + size < room ? at + 16 : Math.max(0, at - 16 - size)}px`;
  tip.style.left = beside(position.clientX, tip.offsetWidth, innerWidth);
  tip.style.top = beside(position.clientY, tip.offsetHeight, innerHeight);
}

content.findings.forEach(({ kind, title, summary }, index) => {
  const badge = element("span", { className: `badge ${kind}`, style: `background: ${content.kinds[kind]}` }, `${index + 1}`);
  const properties = { className: "finding", onclick: () => choose(index) };
  const button = element("button", properties, badge, element("span", {}, title), element("small", {}, summary));
  button.setAttribute("aria-expanded", false);
  byId("findings").append(element("li", {}, button));
});
byId("none").hidden = content.findings.length > 0;
byId("in").onclick = () => viewer.zoom(2);
byId("out").onclick = () => viewer.zoom(1 / 2);
byId("all").onclick = byId("overview").onclick = showAll;
await open(0);
followPointer(viewer, choose);
followKeys(viewer, choose, {
  "+": byId("in").onclick,
  "=": byId("in").onclick,
  "-": byId("out").onclick,
  0: showAll,
  Escape: showAll,
  n: () => chooseNext(1),
  p: () => chooseNext(-1),
  m: () => (viewer.overlay.focus(), viewer.moveCursor(0, 0)),
});
document.body.dataset.ready = "";
