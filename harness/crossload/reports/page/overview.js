// The headline, the list of causes and the list of cells.
const PAGE = 100;
const MAX_CARDS = 8;

function findingCard(positions) {
  const found = positions.map((position) => allCells[position]);
  const [cell] = found;
  return make("div", { class: "card" },
    make("p", {}, badge(cell.verdict), ` ${plural(found.length, "cell")}: ${cell.summary}`),
    cell.explanation && make("p", {}, prose(cell.explanation.cause), " ", prose(cell.explanation.remedy)),
    make("p", { class: "quiet" }, cell.finding && `${cell.finding}: `, found.slice(0, 3).map(({ id }, n) => [n > 0 && ", ", cellLink(id)]), found.length > 3 && ` and ${found.length - 3} more`));
}

function changesSince(changes) {
  const changed = [...changes.worse, ...changes.other_cause, ...changes.better];
  return [
    make("h2", {}, changes.headline),
    table(["Cell", "Was", "Is"], changed.slice(0, PAGE).map((c) => [cellLink(c.id), badge(c.before), [badge(c.after), ` ${c.summary}`]])),
    changed.length > PAGE && make("p", {}, `And ${changed.length - PAGE} more.`),
    Object.entries(changes.moved).map(([name, moves]) => make("p", {}, `${name}: ${moves.join(", ")}`)),
  ];
}

function showAnswer() {
  const mark = report.passed ? "exact" : "wrong";
  fill("answer",
    make("h1", { class: mark }, `${MARKS[mark]} ${report.conclusion}`),
    section("What changed in the saved state", report.state.length > 0 && make("pre", { id: "state" }, report.state.join("\n"))),
    report.changed && make("p", {}, report.changed),
    make("ul", { class: "answers" }, report.grids.map(({ title, answer }) => make("li", {}, `${title} `, make("b", {}, `${answer}.`)))),
    make("p", { id: "terms", class: "quiet" }, "A ", make("b", {}, "case"), " is one kind of model. A ", make("b", {}, "writer"), " is an environment that saves it, and a ", make("b", {}, "reader"), " one that loads it. A ", make("b", {}, "cell"),
      " is one case, saved by one writer and loaded by one reader. A failure is ", make("b", {}, "known"), " if expected.toml lists it; any other change is ", make("b", {}, "unexpected"), ", and fails the run."),
    report.problems.map((problem) => make("p", { class: "card" }, prose(problem))),
    report.findings.slice(0, MAX_CARDS).map(findingCard),
    report.findings.length > MAX_CARDS && make("p", {}, make("a", { href: "#unexpected=1&list=1" }, `And ${plural(report.findings.length - MAX_CARDS, "more cause")}: show all unexpected cells`)),
    Object.entries(report.environments).filter(([, { missing }]) => missing).map(([name, { missing }]) => make("p", { class: "card" }, `${name} did not run. `, prose(missing))),
    report.changes && changesSince(report.changes));
  fill("notes", make("h2", {}, "This run"), make("p", {}, report.totals), report.notes.map((note) => make("p", { class: "quiet" }, prose(note))));
}

function showCauses(chosen) {
  const failed = chosen.filter((cell) => cell.group && !passes(cell));
  const lists = [...questions.values()].map(({ suite }) => {
    const groups = [...Map.groupBy(failed.filter((cell) => cell.suite === suite), (cell) => cell.group).values()].sort((a, b) => b.length - a.length);
    const rows = groups.slice(0, PAGE).map((found) => [
      make("a", { href: address({ ...NO_LIST, suite, cause: found[0].group }) }, plural(found.length, "cell")),
      prose(found[0].why),
      tally(found).map(([verdict, count]) => [make("span", { class: `verdict ${verdict}` }, `${MARKS[verdict]} ${count} ${verdict}`), " "]),
    ]);
    const title = suite === "damaged" ? "Why damaged files fail unclearly" : "Why saved models fail";
    return section(title, table(["Cells", "Cause", "Verdicts"], rows), groups.length > PAGE && make("p", {}, `And ${plural(groups.length - PAGE, "more cause")}. Search to narrow the list.`));
  });
  fill("causes", lists);
}

const isListOpen = () => ["writer", "reader", "cause", "list"].some((name) => state.get(name));

function listed(found) {
  const keys = { suite: "suite", by: "loader", writer: "writer", reader: "reader", cause: "group" };
  const wanted = Object.entries(keys).filter(([name]) => state.get(name)).map(([name, key]) => [key, state.get(name)]);
  return found.filter((cell) => wanted.every(([key, value]) => cell[key] === value) && !(state.get("cause") && passes(cell)));
}

function rescue(cell) {
  const exact = Object.entries(cell.fallbacks ?? {}).filter(([, verdict]) => verdict === "exact");
  return exact.length > 0 && make("div", { class: "quiet" }, "Exact with ", exact.map(([name], n) => [n > 0 && ", ", cellLink(siblingOf(cell, name), name)]));
}

// A folded row's square lists its first writer, and links to the others.
function foldedWith({ suite, loader, writer }) {
  const row = report.grids.find((one) => one.suite === suite && one.loader === loader)?.rows.find((writers) => writers.includes(writer));
  const others = (row ?? []).filter((name) => name !== writer);
  return others.length > 0 && make("p", { class: "quiet" }, "Writers with the same row: ", others.map((name, n) => [n > 0 && ", ", make("a", { href: address({ writer: name, shown: "" }) }, name)]));
}

function showCases(chosen) {
  byId("cases").classList.toggle("open", isListOpen());
  if (!isListOpen() && !isFiltered()) {
    return fill("cases", make("p", { class: "quiet" }, "Choose a square or a cause to see its cells. Arrow keys move in a grid."));
  }
  const [writer, reader] = [state.get("writer"), state.get("reader")];
  const found = listed(chosen).sort((a, b) => isUnexpected(b) - isUnexpected(a) || severity(a.verdict) - severity(b.verdict));
  const shown = Number(state.get("shown")) || PAGE;
  const rows = found.slice(0, shown).map((cell) => [
    cellLink(cell.id, writer && reader && !cell.is_fallback ? cell.case : undefined),
    [badge(cell.verdict), isUnexpected(cell) && make("strong", {}, " unexpected")],
    [cell.summary, rescue(cell)],
  ]);
  const pair = writer || reader ? `: ${writer ?? "any writer"} into ${reader ?? "any reader"}` : "";
  fill("cases",
    make("h2", {}, `${plural(found.length, "cell")}${pair} `, isListOpen() && make("a", { href: address(NO_LIST) }, "(close)")),
    state.get("cause") && found.length > 0 && make("p", {}, prose(found[0].why)),
    writer && found.length > 0 && foldedWith(found[0]),
    table(["Case", "Verdict", "What happened"], rows),
    found.length > shown && make("p", {}, make("a", { href: address({ shown: shown + 5 * PAGE }) }, "Show more")));
}
