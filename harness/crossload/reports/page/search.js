// Chooses cells by the filters in the address.
const FILTERS = ["q", "verdict", "loader", "unexpected"];
const isFiltered = () => FILTERS.some((name) => state.get(name)?.trim());

// A word matches where a word starts: "ppo" finds stock_ppo, but not "unsupported".
function wordPattern(word) {
  const escaped = word.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&");
  return new RegExp(/^[a-z0-9]/i.test(word) ? `(?<![a-z0-9])${escaped}` : escaped, "i");
}

function searchText(cell) {
  const raised = (cell.exceptions ?? []).map((exception) => exception.type.replace(/(?<=[a-z])(?=[A-Z])/g, " "));
  return (cell.searched ??= [cell.id, cell.verdict, cell.summary, cell.cause, cell.explanation?.id, cell.why, cell.finding, ...raised].join("\n"));
}

function chosenCells() {
  const words = (state.get("q") ?? "").split(/\s+/).filter(Boolean);
  const patterns = words.map(wordPattern);
  const [verdict, loader, unexpected] = ["verdict", "loader", "unexpected"].map((name) => state.get(name));
  const found = allCells.filter((cell) =>
    (!loader || cell.loader === loader) &&
    (!verdict || cell.verdict === verdict) &&
    (!unexpected || isUnexpected(cell)) &&
    patterns.every((pattern) => pattern.test(searchText(cell))));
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
