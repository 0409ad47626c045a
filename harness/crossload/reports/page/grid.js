// The grids and their key.
const GOLDEN = "golden:";
const NO_LIST = { suite: "", by: "", writer: "", reader: "", cause: "", list: "", shown: "" };

const pairOf = (cell) => `${cell.suite}/${cell.loader}/${cell.writer}/${cell.reader}`;
const wholePairs = Map.groupBy(allCells, pairOf);

// A filter chooses the squares. Their counts and colours stay those of all their cells.
function square(matching) {
  const { suite, loader, writer, reader } = matching[0];
  const found = wholePairs.get(pairOf(matching[0]));
  const counts = tally(found.filter((cell) => cell.verdict !== "skipped"));
  const total = counts.reduce((sum, [, count]) => sum + count, 0);
  const passed = found.filter(passes).length;
  const unexpected = found.filter(isUnexpected).length;
  const told = tally(found).map(([verdict, count]) => `${count} ${verdict}`).join(", ");
  const target = { suite, by: loader, writer, reader };
  const isCurrent = state.has("writer") && Object.entries(target).every(([name, value]) => (state.get(name) ?? value) === value);
  return make("a", {
    href: address({ ...NO_LIST, ...target }),
    class: unexpected > 0 ? "unexpected" : total > 0 && passed === total && "passing",
    title: told,
    "aria-label": `${writer} into ${reader}: ${told}${unexpected ? `, ${unexpected} unexpected` : ""}`,
    "aria-current": isCurrent && "true",
  },
  total ? make("b", {}, `${passed}/${total}`) : badge("skipped"), " ",
  make("span", { class: "counts" }, counts.filter(([verdict]) => verdict !== "exact").map(([verdict, count]) => [make("span", { class: verdict }, `${MARKS[verdict]}${count}`), " "])),
  matching.length < found.length && make("em", {}, `${matching.length} matching`),
  unexpected > 0 && make("strong", {}, `${unexpected} unexpected`),
  make("div", { class: "bar" }, counts.toReversed().map(([verdict, count]) => make("span", { class: verdict, style: `flex: ${count}` }))));
}

function rowLabel(writers, twins) {
  const isTwin = (writer) => twins.includes(writer) && [writer, writer.slice(GOLDEN.length)].every((name) => writers.includes(name));
  return writers.filter((writer) => !isTwin(writer)).map((writer) => make("div", {},
    writer.startsWith(GOLDEN) ? [make("small", {}, GOLDEN), make("wbr", {}), writer.slice(GOLDEN.length)] : writer,
    isTwin(GOLDEN + writer) && [" ", make("small", {}, "+golden")]));
}

function grid(found) {
  const { suite, loader } = found[0];
  const whole = report.grids.find((one) => one.suite === suite && one.loader === loader);
  const byWriter = Map.groupBy(found, (cell) => cell.writer);
  const present = new Set(found.map((cell) => cell.reader));
  const readers = report.readers.filter((reader) => present.has(reader));
  const pairs = Map.groupBy(found, (cell) => `${cell.writer}/${cell.reader}`);
  const cellsOf = (writer) => readers.map((reader) => pairs.get(`${writer}/${reader}`) ?? []);
  const look = (pair) => [tally(pair).filter(([verdict]) => verdict !== "skipped"), pair.filter(isUnexpected).length];
  const looks = (writer) => JSON.stringify(cellsOf(writer).map((pair) => pair.length && [look(pair), look(wholePairs.get(pairOf(pair[0])))]));
  // The squares here show more than the folded rows were compared by, so a row may split again.
  const rows = (whole?.rows ?? report.writers.map((writer) => [writer]))
    .flatMap((writers) => [...Map.groupBy(writers.filter((writer) => byWriter.has(writer)), looks).values()])
    .map((writers) => make("tr", {}, make("th", { scope: "row" }, rowLabel(writers, whole?.twins ?? [])), cellsOf(writers[0]).map((pair) => make("td", {}, pair.length > 0 && square(pair)))));
  const head = make("tr", {}, make("td", { class: "corner" }, "saved ↓ loaded →"), readers.map((reader) => make("th", { scope: "col" }, reader)));
  return make("section", { "data-suite": suite },
    make("h2", {}, whole?.title ?? `${questions.get(suite).text} (fallback ${loader})`),
    make("div", { class: "scroll" }, make("table", {}, make("thead", {}, head), make("tbody", {}, rows))));
}

function showGrids(chosen) {
  const [suites, names] = [[...questions.keys()], [...loaders.keys()]];
  const groups = [...Map.groupBy(chosen, (cell) => `${cell.suite}/${cell.loader}`).values()];
  groups.sort(([a], [b]) => names.indexOf(a.loader) - names.indexOf(b.loader) || suites.indexOf(a.suite) - suites.indexOf(b.suite));
  fill("grid", groups.map(grid));
  pinHeads();
}

// A box that scrolls sideways captures `position: sticky`, so there the heads are moved instead.
function pinHeads() {
  for (const box of byId("grid").querySelectorAll(".scroll")) {
    const { tHead, offsetWidth, offsetHeight } = box.firstChild;
    const isWide = box.classList.toggle("wide", offsetWidth > box.clientWidth);
    const hidden = Math.min(-box.getBoundingClientRect().top, offsetHeight - tHead.offsetHeight);
    tHead.style.translate = isWide && hidden > 0 ? `0 ${hidden}px` : "";
  }
}

function moveInGrid(event) {
  const step = { ArrowLeft: [0, -1], ArrowRight: [0, 1], ArrowUp: [-1, 0], ArrowDown: [1, 0] }[event.key];
  const from = event.target.closest("td");
  if (!step || !from || event.altKey) return;
  event.preventDefault();
  const rows = from.closest("table").rows;
  for (let n = 1, target; (target = rows[from.parentNode.rowIndex + n * step[0]]?.cells[from.cellIndex + n * step[1]]); n++) {
    if (target.querySelector("a")) return target.querySelector("a").focus();
  }
}

function showKey() {
  const meanings = make("ul", {}, Object.entries(report.meanings).map(([verdict, meaning]) => make("li", {}, badge(verdict), ` ${meaning}`)));
  const hasDamaged = report.grids.some((one) => one.suite === "damaged");
  fill("key",
    make("h2", {}, "Key"),
    make("p", {}, make("b", {}, "21/39"), " cells pass, of those tried. A model passes if it is exact",
      hasDamaged && "; a damaged file also if it is refused or degraded", ". A green square passes in full. A dashed one has an unexpected result. An empty one was not run, or is filtered out."),
    meanings,
    make("h3", {}, "Writers"),
    make("ul", {},
      make("li", {}, make("b", {}, "golden:X"), " Stored files that X saved earlier."),
      make("li", {}, make("b", {}, "X +golden"), " They give the same verdicts as X's fresh files.")),
    make("h3", {}, "Loaders"),
    make("ul", {}, [...loaders].map(([name, meaning]) => make("li", {}, make("b", {}, name), " ", prose(meaning)))),
    allCells.length > mainCells.length && make("p", {}, "A fallback runs only where native failed."));
}
