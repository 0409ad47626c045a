// Shows the view that the address names, and keeps the scroll position and the focus.
const form = byId("filters");
// For each address that was left: how far it was scrolled, and which link was followed.
const places = new Map();
const LIST = ["suite", "by", "writer", "reader", "cause", "list"];

const wayBack = () => address({ cell: state.get("via"), via: "" });
const linksIn = (id) => [...byId(id).querySelectorAll("a")];

function showView() {
  const cell = cells.get(state.get("cell"));
  const isMissing = state.get("cell") ? !cell : isListOpen() && !listed(allCells).length;
  const isSingle = Boolean(cell) || isMissing;
  byId("overview").hidden = isSingle;
  byId("cell").hidden = !isSingle;
  document.title = cell ? `${cell.id}: ${cell.verdict}` : `crossload: ${isMissing ? "not in this report" : report.conclusion}`;
  if (cell) showCell(cell);
  else if (isMissing && state.get("cell")) showMissing(`cell ${state.get("cell")}`, state.get("cell").split("/")[0]);
  else if (isMissing) showMissing(state.get("cause") ? `cause ${state.get("cause")}` : `cell saved in ${state.get("writer") ?? "any writer"} and loaded in ${state.get("reader") ?? "any reader"}`);
  else showOverview();
  return isSingle ? "cell" : "overview";
}

function showOverview() {
  form.q.value = state.get("q") ?? "";
  form.verdict.value = state.get("verdict") ?? "";
  form.loader.value = state.get("loader") ?? "";
  form.unexpected.checked = state.has("unexpected");
  const chosen = chosenCells();
  showAnswer();
  fill("matches", filterNote(chosen));
  showGrids(chosen);
  showCases(chosen);
  showCauses(chosen);
}

function moveTo(element, block) {
  element.focus({ preventScroll: true });
  element.scrollIntoView({ block });
}

function navigate() {
  const before = state;
  state = new URLSearchParams(location.hash.slice(1));
  const view = showView();
  const left = before.get("cell");
  const isBack = left ? view === "overview" || before.get("via") === state.get("cell") : view === "overview" && !isListOpen();
  const place = isBack && places.get(`${state}`);
  const followed = place && linksIn(view)[place.link];
  if (followed) {
    scrollTo(0, place.top);
    followed.focus({ preventScroll: true });
  } else if (view === "cell") {
    byId("cell").focus({ preventScroll: true });
    scrollTo(0, 0);
  } else if (left) {
    returnFrom(cells.get(left));
  } else if (isListOpen() && LIST.some((name) => before.get(name) !== state.get(name))) {
    moveTo(byId("cases"), "start");
  } else if (before.get("shown") !== state.get("shown")) {
    byId("cases").querySelectorAll("tbody td:first-child a")[Number(before.get("shown")) || PAGE]?.focus();
  }
  pinHeads();
}

// The cell was opened by its address, so there is no place to restore: open its square.
function returnFrom(cell) {
  if (!cell) return;
  const find = () => [cell.id, siblingOf(cell, "native")].map((id) => linksIn("cases").find((a) => a.dataset.cell === id)).find(Boolean);
  if (!find()) {
    state = new URLSearchParams({ suite: cell.suite, writer: cell.writer, reader: cell.reader });
    history.replaceState(null, "", `#${state}`);
    showOverview();
  }
  moveTo(find() ?? byId("cases"), "center");
}

function applyFilter({ target }) {
  const value = target.type === "checkbox" && !target.checked ? "" : target.value;
  history.replaceState(null, "", address({ ...NO_LIST, [target.name]: value }));
  state = new URLSearchParams(location.hash.slice(1));
  showOverview();
}

function onKey(event) {
  if (event.key === "Escape" && !byId("cell").hidden) location.hash = cells.has(state.get("cell")) ? wayBack() : "";
  else if (event.key === "Escape" && isListOpen() && !form.contains(event.target)) location.hash = address(NO_LIST);
  else if (event.key === "/" && event.target !== form.q && byId("cell").hidden) {
    event.preventDefault();
    form.q.focus();
  }
}

history.scrollRestoration = "manual";
form.verdict.append(new Option("any", ""), ...Object.keys(report.meanings).map((verdict) => new Option(verdict)));
const asked = new Set(mainCells.map((cell) => cell.loader));
form.loader.append(new Option([...asked].join(", "), ""), ...[...loaders.keys()]
  .filter((name) => asked.size > 1 || !asked.has(name))
  .map((name) => new Option(asked.has(name) ? name : `${name} (where native failed)`, name)));
form.addEventListener("submit", (event) => {
  event.preventDefault();
  moveTo(byId("cases"), "start");
});
form.q.addEventListener("input", applyFilter);
for (const control of [form.verdict, form.loader, form.unexpected]) control.addEventListener("change", applyFilter);
document.querySelector("main").addEventListener("click", (event) => {
  const link = event.target.closest("a");
  if (!link) return;
  places.set(`${state}`, { top: scrollY, link: linksIn(byId("cell").hidden ? "overview" : "cell").indexOf(link) });
  // Choosing the open square again changes no address, and should still lead to its list.
  if (isListOpen() && link.getAttribute("href") === `#${state}`) {
    event.preventDefault();
    moveTo(byId("cases"), "start");
  }
});
byId("grid").addEventListener("keydown", moveInGrid);
byId("theme").addEventListener("click", () => {
  const style = document.documentElement.style;
  const isDark = style.colorScheme ? style.colorScheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  style.colorScheme = isDark ? "light" : "dark";
});
addEventListener("keydown", onKey);
addEventListener("hashchange", navigate);
addEventListener("scroll", pinHeads, { passive: true });
addEventListener("resize", pinHeads);
showKey();
navigate();
