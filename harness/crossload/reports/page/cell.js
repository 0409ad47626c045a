// The view of one cell.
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

function otherLoaders(cell) {
  const tried = [...loaders.keys()].map((name) => cells.get(siblingOf(cell, name))).filter((other) => other && other !== cell);
  const rows = [
    ...tried.map((other) => make("div", {}, cellLink(other.id, other.loader), " ", badge(other.verdict))),
    ...(cell.fallbacks_not_tried ?? []).map((name) => make("div", { class: "quiet" }, `${name}: not tried`)),
  ];
  return rows.length > 0 && rows;
}

function showCell(cell) {
  const differences = cell.differences ?? [];
  const plotted = new Map(differences.filter((d) => d.curve).map((d) => [d.name, d]));
  const quoted = `'${cell.id.replaceAll("'", "'\\''")}'`;
  fill("cell",
    make("p", {}, make("a", { href: wayBack() }, "← Back (Esc)")),
    make("h1", {}, breakable(cell.id)),
    make("p", {}, badge(cell.verdict), ` ${cell.summary}`),
    definitions([
      ["Unexpected", cell.finding], ["Verdict", cell.meaning], ["Stage", cell.stage], ["Checked", cell.checked],
      ["Cause", prose(cell.explanation?.cause)], ["Remedy", prose(cell.explanation?.remedy)], ["Signature", cell.cause], ["Known", prose(cell.known)],
      ["Changes", cell.changes?.join("; ")],
      ["Loader", [`${cell.loader}: `, prose(loaders.get(cell.loader))]], ["Other loaders", otherLoaders(cell)],
    ]),
    section("Differences", plotted.size > 0 && make("div", { class: "plots" }, [...plotted.values()].map(plot)), table(["Part", "Saved", "Loaded", "How"], differences.map((d) => [`${d.kind} ${d.name}`, d.saved, d.loaded, d.detail]))),
    section("Not checked", table(["What", "Why"], (cell.unchecked ?? []).map((item) => [item.what, prose(item.reason)]))),
    section("Warnings", (cell.warnings ?? []).map((w) => make("pre", {}, `[${w.stage}${w.is_new ? ", only in the reader" : ""}] ${w.category}: ${w.message}`))),
    (cell.exceptions ?? []).map((raised) => section(`Exception at the ${raised.stage} stage`, make("pre", {}, raised.traceback))),
    section("Trace of the crash", cell.trace && make("pre", {}, cell.trace)),
    section("Output", cell.output && make("pre", {}, cell.output)),
    section("Versions that differ", table(["Package", cell.writer, cell.reader], versionChanges(cell))),
    section("Run it again", make("pre", {}, `crossload run --no-cache -k ${quoted}`, cell.explanation && `\ncrossload why ${quoted}`)));
}

function showMissing(what, words) {
  fill("cell",
    make("h1", { class: "obscure" }, "Not in this report"),
    make("p", {}, `This report has no ${what}, so it says nothing about it. The link may be from another run.`),
    make("p", {}, words && [make("a", { href: `#${new URLSearchParams({ q: words })}` }, `Search for ${words}`), " or "], make("a", { href: "#" }, "show the whole report")));
}
