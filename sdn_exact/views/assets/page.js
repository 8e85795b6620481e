// The list of findings, the key and the tooltip, joined to the map.

const content = JSON.parse(byId("content").textContent);
const loaded = [];
const sceneOf = (number) => (loaded[number] ??= Scene.load(content.maps[number]));
const viewer = new Viewer(content, { hover: showTip, pick: (index) => index === undefined || choose(index), leave });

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

async function choose(index) {
  const finding = content.findings[index], item = byId("findings").children[index];
  document.querySelector(".details")?.remove();
  for (const other of byId("findings").children) {
    other.classList.toggle("chosen", other === item);
    other.firstChild.ariaExpanded = other === item;
  }
  item.append(details(finding));
  item.scrollIntoView({ block: "nearest" });
  viewer.chosen = index;
  showTip();
  if (finding.map === null) return viewer.paintOverlay();
  await leave();
  if (viewer.scene !== (await sceneOf(finding.map))) await open(finding.map);
  if ((await viewer.fly(viewOf(finding))) && finding.near !== null) await open(finding.near);
}

async function showAll() {
  await leave();
  if (viewer.view.reach === 1) await open(0);
  else await viewer.fly(WHOLE);
}

// A long fraction is shown rounded; its tooltip and the Copy button have all of it.
function numberCell(text) {
  const [above, below] = text.split("/"), rounded = above / below;
  return element("td", { title: text }, text.length > 30 && Number.isFinite(rounded) ? `≈ ${numeral(rounded, 9)}` : text);
}

function copier(points) {
  const button = element("button", {}, "Copy"), text = points.map((point) => point.join(",")).join("\n");
  button.onclick = () => navigator.clipboard.writeText(text).then(() => (button.textContent = "Copied"));
  return button;
}

function details(finding) {
  const row = (head, cells) => element("tr", {}, element("th", {}, head), ...cells);
  const table = (points, ...heads) => {
    const rows = content.inputs.map((name, i) => row(name, points.map((point) => numberCell(point[i]))));
    const differing = rows.filter((_, i) => points[0][i] !== points.at(-1)[i]);
    for (const one of differing) one.className = "differing";
    return element("div", { className: "rows" }, element("table", {}, ...heads, ...new Set([...differing, ...rows])));
  };
  const unmapped = "This page has no slice through this finding. In Python, finding.plot() draws one.";
  return element(
    "div",
    { className: "details" },
    element("p", { className: "hint", hidden: finding.map !== null }, unmapped),
    element("h3", {}, "Witness: an exact input inside it", copier([finding.witness])),
    table([finding.witness]),
    element("h3", {}, `Two inputs ${finding.distance} apart`, copier(finding.pair)),
    table(finding.pair, row("class", finding.pairClasses.map((name) => element("th", {}, name)))),
    element("h3", {}, finding.patterns.length > 1 ? "Patterns" : "Pattern"),
    ...finding.patterns.map((pattern) => element("code", {}, pattern)),
  );
}

function showTip(cell, place, event) {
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
  tip.style.left = beside(event.clientX, 340, innerWidth);
  tip.style.top = beside(event.clientY, tip.offsetHeight, innerHeight);
}

content.findings.forEach(({ kind, title, summary }, index) => {
  const badge = element("span", { className: `badge ${kind}`, style: `background: ${content.kinds[kind]}` }, `${index + 1}`);
  const properties = { className: "finding", ariaExpanded: false, onclick: () => choose(index) };
  const button = element("button", properties, badge, element("span", {}, title), element("small", {}, summary));
  byId("findings").append(element("li", {}, button));
});
byId("none").hidden = content.findings.length > 0;
byId("in").onclick = () => viewer.zoom(2);
byId("out").onclick = () => viewer.zoom(1 / 2);
byId("all").onclick = byId("overview").onclick = showAll;
await open(0);
document.body.dataset.ready = "";
