// Chooses cells by the filters in the address.
const FILTERS = ["q", "verdict", "loader", "unexpected"];
const isFiltered = () => FILTERS.some((name) => state.get(name)?.trim());

// A word matches where a word starts: "ppo" finds stock_ppo, but not "unsupported".
function wordPattern(word) {
  const escaped = word.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&");
  return new RegExp(/^[a-z0-9]/i.test(word) ? `(?<![a-z0-9])${escaped}` : escaped, "i");
}

function evidenceText(cell) {
  const raised = (cell.exceptions ?? []).flatMap(({ type, message }) => [type, type.replace(/(?<=[a-z])(?=[A-Z])/g, " "), message]);
  const warned = (cell.warnings ?? []).map(({ category, message }) => `${category} ${message}`);
  return [cell.summary, cell.cause, ...raised, ...warned, ...(cell.differences ?? []).map(({ name }) => name), cell.trace];
}

function searchText(cell) {
  const failure = (other) => (other && other.verdict !== "exact" ? evidenceText(other) : []);
  const fallbacks = () => Object.keys(cell.fallbacks ?? {}).flatMap((name) => [name, ...failure(cells.get(siblingOf(cell, name)))]);
  return (cell.searched ??= [cell.id, cell.verdict, cell.explanation?.id, cell.why, cell.finding, cell.known, ...evidenceText(cell), ...fallbacks()].join("\n"));
}

// Each environment's versions, as "numpy==2.1.0".
const versionTexts = new Map(Object.entries(report.environments).map(([name, { python, packages }]) =>
  [name, Object.entries({ python, ...packages }).map(([one, version]) => `${one}==${version}`.toLowerCase())]));
const packageNames = new Set([...versionTexts.values()].flat().map((text) => text.split("==")[0]));

// "2.1", "numpy 2.1" and "numpy==2.1" also find the cells whose writer or reader has that version.
function wordTest(word) {
  const [, name, version] = /^(?:([a-z][\w.-]*)==)?(\d[\w.+]*)$/.exec(word.toLowerCase()) ?? [];
  const isIt = (text) => `==${text}.`.replace("+", ".+").includes(`${name ? `==${name}` : ""}==${version}.`);
  const having = new Set(version && (name || version.includes(".")) ? [...versionTexts].filter(([, texts]) => texts.some(isIt)).map(([one]) => one) : []);
  const pattern = wordPattern(name ? `${name} ${version}` : word);
  return (cell) => having.has(cell.writer) || having.has(cell.reader) || pattern.test(searchText(cell));
}

function chosenCells() {
  const query = (state.get("q") ?? "").replace(/(\S+)\s+(?=\d)/g, (all, name) => (packageNames.has(name.toLowerCase()) ? `${name}==` : all));
  const words = query.split(/\s+/).filter(Boolean);
  const tests = words.map(wordTest);
  const [verdict, loader, unexpected] = ["verdict", "loader", "unexpected"].map((name) => state.get(name));
  const found = allCells.filter((cell) =>
    (!loader || cell.loader === loader) &&
    (!verdict || cell.verdict === verdict) &&
    (!unexpected || isUnexpected(cell)) &&
    tests.every((test) => test(cell)));
  if (loader || unexpected) return found;
  // Fallbacks would swamp the list, so they show only where the search names one or finds no other.
  const named = words.flatMap((word) => word.toLowerCase().split("/"));
  const wanted = found.filter((cell) => !cell.is_fallback || named.includes(cell.loader.toLowerCase()));
  return wanted.length || !words.length ? wanted : found;
}

function filterNote(chosen) {
  if (!isFiltered()) return null;
  const loader = state.get("loader");
  const notTried = mainCells.filter((cell) => cell.fallbacks_not_tried?.includes(loader)).length;
  return [
    chosen.length ? make("a", { href: address({ ...NO_LIST, list: "1" }) }, `${plural(chosen.length, "matching cell")} ↓`) : "No cell matches these filters.",
    chosen.some((cell) => cell.is_fallback) && ` ${loader ?? "A fallback"} runs only where native failed, so its cells are not the whole matrix.`,
    notTried > 0 && ` In ${plural(notTried, "cell")} it was not tried, as another fallback was exact.`,
  ];
}
