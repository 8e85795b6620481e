// What a finding shows when it is chosen: its inputs as images and as tables, and its patterns.

const MOST_OPEN_ROWS = 64;

function copier(text) {
  const button = element("button", {}, "Copy");
  button.onclick = async () => {
    try {
      await navigator.clipboard.writeText(text);
      button.textContent = "Copied";
    } catch {
      const box = element("textarea", { readOnly: true, value: text });
      button.parentElement.after(box);
      button.replaceWith(element("span", { className: "hint" }, "The browser blocks copying. Copy the selected text."));
      box.focus();
      box.select();
    }
  };
  return button;
}

// A row is a name and a text for each input. Numbers may be rounded here; Copy has them exactly.
function inputTable({ title, heads, rows, exact }) {
  const line = ([name, ...cells]) => {
    const className = cells[0] === cells.at(-1) ? "" : "differing";
    return element("tr", { className }, element("th", {}, name), ...cells.map((text) => element("td", {}, text)));
  };
  const head = heads.length ? [element("tr", {}, ...["class", ...heads].map((text) => element("th", {}, text)))] : [];
  const table = element("table", {}, ...head, ...rows.map(line));
  const folded = () => element("details", {}, element("summary", {}, `All ${rows.length} values`), table);
  return [element("h3", {}, title, copier(exact)), rows.length > MOST_OPEN_ROWS ? folded() : table];
}

function details(finding) {
  const unmapped = "This page has no slice through this finding. In Python, finding.plot() draws one.";
  const figure = ([caption, src]) => element("figure", {}, element("img", { src, alt: caption }), element("figcaption", {}, caption));
  return element(
    "div",
    { className: "details" },
    element("p", { className: "hint", hidden: finding.map !== null }, unmapped),
    element("div", { className: "images", hidden: !finding.images.length }, ...finding.images.map(figure)),
    ...finding.tables.flatMap(inputTable),
    element("h3", {}, finding.patterns.length > 1 ? "Activation patterns" : "Activation pattern"),
    ...finding.patterns.map((pattern) => element("code", {}, pattern)),
  );
}
