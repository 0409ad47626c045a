"use strict";
// The address holds the whole state, so every view can be linked to and Back works.
const MARKS = { error: "E", crashed: "‼", wrong: "✗", obscure: "?", refused: "⊘", degraded: "≈", exact: "✓", skipped: "–" };
const VERDICTS = Object.keys(MARKS);
const PAGE = 100;
const FILTERS = ["q", "verdict", "loader", "unexpected"];
const byId = (id) => document.getElementById(id);

const [packed, texts] = JSON.parse(byId("data").textContent);
const report = unpack(packed);
const cells = new Map(report.cells.map((cell) => [cell.id, cell]));
const loaders = [...new Set(report.cells.map((cell) => cell.loader))];
const form = byId("filters");
let state = new URLSearchParams();

function unpack(value) {
  if (value === null || typeof value !== "object") return value;
  if ("" in value) return texts[value[""]];
  for (const key of Object.keys(value)) value[key] = unpack(value[key]);
  return value;
}

// Strings become text nodes: nothing from a model file is ever parsed as markup.
function make(tag, attributes, ...children) {
  const isDrawn = ["svg", "polyline", "text"].includes(tag);
  const node = isDrawn ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) if (value || value === 0) node.setAttribute(name, value);
  node.append(...children.flat(Infinity).filter((child) => child || child === 0));
  return node;
}

function fill(id, ...children) {
  byId(id).replaceChildren(...children.flat(Infinity).filter(Boolean));
}

function address(changes) {
  const next = new URLSearchParams(state);
  for (const [name, value] of Object.entries(changes)) value ? next.set(name, value) : next.delete(name);
  return `#${next}`;
}

const badge = (verdict) => make("span", { class: `verdict ${verdict}` }, `${MARKS[verdict]} ${verdict}`);
const link = (id, text = id) => (cells.has(id) ? make("a", { href: address({ cell: id }) }, text) : text);
const prose = (text) => text?.split("`").map((part, n) => (n % 2 ? make("code", {}, part) : part));
const plural = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;
const isUnexpected = (cell) => Boolean(cell.finding) || cell.verdict === "error";
const section = (title, ...body) => body.flat(Infinity).some(Boolean) && [make("h2", {}, title), body];

function table(heads, rows) {
  if (!rows.length) return null;
  const head = make("tr", {}, heads.map((text) => make("th", { scope: "col" }, text)));
  const body = rows.map((row) => make("tr", {}, row.map((item, n) => make("td", { "data-head": n > 0 && heads[n] }, item))));
  return make("div", { class: "scroll" }, make("table", {}, make("thead", {}, head), make("tbody", {}, body)));
}

function showAnswer() {
  const cards = report.findings.slice(0, 20).map((ids) => {
    const cell = cells.get(ids[0]);
    const more = ids.length > 3 && ` and ${ids.length - 3} more`;
    return make("div", { class: "card" },
      make("p", {}, badge(cell.verdict), ` ${plural(ids.length, "cell")}: ${cell.summary}`),
      cell.explanation && make("p", {}, `${cell.explanation.cause} `, prose(cell.explanation.remedy)),
      make("p", { class: "quiet" }, cell.finding && `${cell.finding}: `, ids.slice(0, 3).map((id, n) => [n > 0 && ", ", link(id)]), more));
  });
  fill("answer",
    make("h1", { class: report.passed ? "exact" : "wrong" }, `${MARKS[report.passed ? "exact" : "wrong"]} ${report.conclusion}`),
    make("p", { class: "quiet" }, report.totals),
    cards,
    report.findings.length > 20 && make("p", {}, make("a", { href: "#unexpected=1" }, "All unexpected cells")),
    report.notes.map((note) => make("p", { class: "card" }, note)),
    report.changes && changesSince(report.changes));
}

function changesSince(changes) {
  const changed = [...changes.worse, ...changes.other_cause, ...changes.better];
  return [
    make("h2", {}, changes.headline),
    table(["Cell", "Was", "Is"], changed.slice(0, PAGE).map((c) => [link(c.id), badge(c.before), [badge(c.after), ` ${c.summary}`]])),
    changed.length > PAGE && make("p", {}, `And ${changed.length - PAGE} more.`),
    Object.entries(changes.moved).map(([name, moves]) => make("p", {}, `${name}: ${moves.join(", ")}`)),
  ];
}

function filtered() {
  const [words, verdict] = [(state.get("q") || "").toLowerCase(), state.get("verdict")];
  const loader = state.get("loader") || loaders[0];
  return report.cells.filter((cell) => {
    if (state.get("unexpected") ? !isUnexpected(cell) : cell.loader !== loader) return false;
    if (verdict && cell.verdict !== verdict) return false;
    cell.searched ??= `${cell.id} ${cell.summary} ${cell.explanation?.cause ?? ""}`.toLowerCase();
    return cell.searched.includes(words);
  });
}

function square(writer, reader, found) {
  const counts = VERDICTS.map((verdict) => [verdict, found.filter((cell) => cell.verdict === verdict).length]).filter(([, n]) => n);
  const unexpected = found.filter(isUnexpected).length;
  const told = counts.map(([verdict, count]) => `${count} ${verdict}`).join(", ");
  return make("a", {
    href: address({ writer, reader, shown: "" }),
    class: unexpected > 0 && "unexpected",
    title: told,
    "aria-label": `${writer} into ${reader}: ${told}${unexpected ? `, ${unexpected} unexpected` : ""}`,
    "aria-current": state.get("writer") === writer && state.get("reader") === reader && "true",
  },
  make("div", { class: "counts" }, counts.map(([verdict, count]) => [make("span", { class: verdict }, `${MARKS[verdict]}${count}`), " "])),
  unexpected > 0 && make("strong", {}, `${unexpected} unexpected`),
  make("div", { class: "bar" }, counts.map(([verdict, count]) => make("span", { class: verdict, style: `flex: ${count}` }))));
}

function showGrid(chosen) {
  const place = (name) => (report.order.includes(name) ? report.order.indexOf(name) : report.order.length);
  const [writers, readers] = ["writer", "reader"].map((side) => [...new Set(chosen.map((cell) => cell[side]))].sort((a, b) => place(a) - place(b)));
  const pairs = Map.groupBy(chosen, (cell) => `${cell.writer}/${cell.reader}`);
  const rows = writers.map((writer) => make("tr", {}, make("th", { scope: "row" }, writer), readers.map((reader) => {
    const found = pairs.get(`${writer}/${reader}`);
    return make("td", {}, found && square(writer, reader, found));
  })));
  const head = make("tr", {}, make("td", { style: "min-width: 0" }), readers.map((reader) => make("th", { scope: "col" }, reader)));
  fill("grid", chosen.length ? make("table", {}, make("thead", {}, head), make("tbody", {}, rows)) : make("p", {}, "No cell matches these filters."));
}

function showCases(chosen) {
  const [writer, reader] = [state.get("writer"), state.get("reader")];
  if (!writer && !FILTERS.some((name) => state.get(name))) {
    return fill("cases", make("p", { class: "quiet" }, "Choose a square to see its cases. Arrow keys move in the grid."));
  }
  const found = chosen.filter((cell) => !writer || (cell.writer === writer && cell.reader === reader));
  found.sort((a, b) => isUnexpected(b) - isUnexpected(a) || VERDICTS.indexOf(a.verdict) - VERDICTS.indexOf(b.verdict));
  const shown = Number(state.get("shown")) || PAGE;
  const rows = found.slice(0, shown).map((cell) => [
    link(cell.id, writer ? cell.case : cell.id),
    [badge(cell.verdict), isUnexpected(cell) && make("strong", {}, " unexpected")],
    cell.summary,
  ]);
  fill("cases",
    make("h2", {}, `${plural(found.length, "cell")}${writer ? `: ${writer} into ${reader} ` : ""}`, writer && make("a", { href: address({ writer: "", reader: "" }) }, "(close)")),
    table(["Case", "Verdict", "What happened"], rows),
    found.length > shown && make("p", {}, make("a", { href: address({ shown: shown + 5 * PAGE }) }, "Show more")));
}

function plot({ name, curve }) {
  const values = [...curve.saved, ...curve.loaded].filter((value) => value !== null);
  const [low, high] = [Math.min(0, ...values), Math.max(...values)];
  const y = (value) => 140 - (130 * (value - low)) / (high - low || 1);
  const line = (side) => make("polyline", {
    class: side,
    points: curve.at.flatMap((at, n) => (curve[side][n] === null ? [] : [`${60 + 350 * (1 - at)},${y(curve[side][n])}`])).join(" "),
  });
  const label = (x, top, anchor, text) => make("text", { x, y: top, "text-anchor": anchor }, text);
  return make("figure", {},
    make("figcaption", {}, `${name}: saved (solid) and loaded (dashed)`),
    make("svg", { viewBox: "0 0 420 160", role: "img", "aria-label": `${name} over the course of training` },
      make("polyline", { class: "axis", points: "60,5 60,140 415,140" }), line("saved"), line("loaded"),
      label(55, 14, "end", String(Number(high.toPrecision(3)))), label(55, 142, "end", String(Number(low.toPrecision(3)))),
      label(60, 155, "start", "start of training"), label(415, 155, "end", "end")));
}

function versionChanges(cell) {
  const sides = [cell.writer, cell.reader].map((name) => report.environments[name]);
  if (!sides.every((side) => side?.python)) return [];
  const [before, after] = sides.map((side) => ({ python: side.python, ...side.packages }));
  const names = Object.keys({ ...before, ...after }).filter((name) => before[name] !== after[name]);
  const rows = names.filter((name) => before[name] && after[name]).map((name) => [name, before[name], after[name]]);
  const only = (side, other) => names.filter((name) => side[name] && !other[name]).join(", ");
  return rows.length < names.length ? [...rows, ["only there", only(before, after), only(after, before)]] : rows;
}

function showCell(cell) {
  const stem = cell.id.slice(0, cell.id.lastIndexOf("/"));
  const facts = [
    ["Unexpected", cell.finding], ["Stage", cell.stage], ["Cause", cell.explanation?.cause], ["Remedy", prose(cell.explanation?.remedy)],
    ["Known", cell.known], ["Changes", cell.changes?.join("; ")], ["Next", cell.next_step],
    ["Fallbacks", cell.fallbacks && Object.entries(cell.fallbacks).map(([name, verdict]) => make("div", {}, link(`${stem}/${name}`, name), " ", badge(verdict)))],
    ["Fallback for", cell.is_fallback && link(`${stem}/native`)],
  ].filter(([, value]) => value);
  const plotted = new Map(cell.differences.filter((d) => d.curve).map((d) => [d.name, d]));
  const quoted = `'${cell.id.replaceAll("'", "'\\''")}'`;
  fill("cell",
    make("p", {}, make("a", { href: address({ cell: "" }) }, "← Back (Esc)")),
    make("h1", {}, cell.id.split(/(?<=\/)/).map((part) => [part, make("wbr", {})])),
    make("p", {}, badge(cell.verdict), ` ${cell.summary}`),
    make("dl", {}, facts.map(([name, value]) => [make("dt", {}, name), make("dd", {}, value)])),
    section("Differences", plotted.size > 0 && make("div", { class: "plots" }, [...plotted.values()].map(plot)), table(["Part", "Saved", "Loaded", "How"], cell.differences.map((d) => [`${d.kind} ${d.name}`, d.saved, d.loaded, d.detail]))),
    section("Warnings", (cell.warnings ?? []).map((w) => make("pre", {}, `[${w.stage}] ${w.category}: ${w.message}`))),
    (cell.exceptions ?? []).map((raised) => section(`Exception at the ${raised.stage} stage`, make("pre", {}, raised.traceback))),
    section("Trace of the crash", cell.trace && make("pre", {}, cell.trace)),
    section("Output", cell.output && make("pre", {}, cell.output)),
    section("Versions that differ", table(["Package", cell.writer, cell.reader], versionChanges(cell))),
    section("Run it again", report.order.length > 0 && make("pre", {}, `crossload run --no-cache -k ${quoted}`, cell.explanation && `\ncrossload why ${quoted}`)));
}

function show(event) {
  const before = state;
  state = new URLSearchParams(location.hash.slice(1));
  const cell = cells.get(state.get("cell"));
  byId("overview").hidden = Boolean(cell);
  byId("cell").hidden = !cell;
  document.title = cell ? `${cell.id}: ${cell.verdict}` : `crossload: ${report.conclusion}`;
  if (cell) {
    showCell(cell);
    byId("cell").focus({ preventScroll: true });
    return scrollTo(0, 0);
  }
  form.q.value = state.get("q") ?? "";
  form.verdict.value = state.get("verdict") ?? "";
  form.loader.value = state.get("loader") ?? loaders[0];
  form.unexpected.checked = state.has("unexpected");
  const chosen = filtered();
  showAnswer();
  showGrid(chosen);
  showCases(chosen);
  if (event && before.has("cell")) {
    const from = address({ cell: before.get("cell") });
    [...document.links].findLast((anchor) => anchor.getAttribute("href") === from)?.focus();
  } else if (event && state.has("writer") && before.get("shown") === state.get("shown")) {
    byId("cases").focus();
  }
}

function moveInGrid(event) {
  const step = { ArrowLeft: [0, -1], ArrowRight: [0, 1], ArrowUp: [-1, 0], ArrowDown: [1, 0] }[event.key];
  const from = event.target.closest("td");
  if (!step || !from) return;
  event.preventDefault();
  const rows = from.closest("table").rows;
  for (let n = 1, target; (target = rows[from.parentNode.rowIndex + n * step[0]]?.cells[from.cellIndex + n * step[1]]); n++) {
    if (target.querySelector("a")) return target.querySelector("a").focus();
  }
}

form.verdict.append(new Option("any", ""), ...VERDICTS.map((verdict) => new Option(verdict)));
form.loader.append(...loaders.map((loader) => new Option(loader)));
form.addEventListener("submit", (event) => event.preventDefault());
form.addEventListener("input", ({ target }) => {
  history.replaceState(null, "", address({ [target.name]: target.type === "checkbox" && !target.checked ? "" : target.value }));
  show();
});
fill("key", VERDICTS.toReversed().map((verdict) => [badge(verdict), " \u2003"]));
byId("grid").addEventListener("keydown", moveInGrid);
byId("theme").addEventListener("click", () => {
  const style = document.documentElement.style;
  const isDark = style.colorScheme ? style.colorScheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  style.colorScheme = isDark ? "light" : "dark";
});
addEventListener("keydown", (event) => {
  if (event.key === "Escape" && state.has("cell")) location.hash = address({ cell: "" });
  if (event.key === "/" && event.target !== form.q && !state.has("cell")) {
    event.preventDefault();
    form.q.focus();
  }
});
addEventListener("hashchange", show);
show();
