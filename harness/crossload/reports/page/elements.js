// Builds elements. Strings become text nodes: nothing from a model file is parsed as markup.
const MARKS = { error: "E", crashed: "‼", wrong: "✗", obscure: "?", refused: "⊘", degraded: "≈", unverified: "○", exact: "✓", skipped: "–" };
const byId = (id) => document.getElementById(id);

function make(tag, attributes, ...children) {
  const isDrawn = ["svg", "polyline", "text"].includes(tag);
  const node = isDrawn ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) if (value || value === 0) node.setAttribute(name, value);
  for (const child of children.flat(Infinity)) if (child || child === 0) node.append(child);
  return node;
}

function fill(id, ...children) {
  byId(id).replaceChildren(...children.flat(Infinity).filter(Boolean));
}

const badge = (verdict) => make("span", { class: `verdict ${verdict}` }, `${MARKS[verdict]} ${verdict}`);
const prose = (text) => text?.split("`").map((part, n) => (n % 2 ? make("code", {}, part) : part));
const plural = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;
const breakable = (id) => id.split(/(?<=\/)/).map((part) => [part, make("wbr", {})]);
const section = (title, ...body) => body.flat(Infinity).some(Boolean) && [make("h2", {}, title), body];

// From another cell, `via` remembers where Esc returns to.
function cellLink(id, text = breakable(id)) {
  const via = state.get("via") === id ? "" : state.get("cell");
  return cells.has(id) ? make("a", { href: address({ cell: id, via }), "data-cell": id }, text) : text;
}

function table(heads, rows) {
  if (!rows.length) return null;
  const head = make("tr", {}, heads.map((text) => make("th", { scope: "col" }, text)));
  const body = rows.map((row) => make("tr", {}, row.map((item, n) => make("td", { "data-head": n > 0 && heads[n] }, item))));
  return make("table", { class: "list" }, make("thead", {}, head), make("tbody", {}, body));
}

function definitions(pairs) {
  return make("dl", {}, pairs.filter(([, value]) => value).map(([name, value]) => [make("dt", {}, name), make("dd", {}, value)]));
}

// [[verdict, count], ...], the worst first.
function tally(found) {
  const groups = [...Map.groupBy(found, (cell) => cell.verdict)];
  return groups.map(([verdict, group]) => [verdict, group.length]).sort(([a], [b]) => severity(a) - severity(b));
}
