// What each click and key does.
let state, opened;

// A choice in a menu ends the one that only narrowed the earlier choice.
const NARROWED_BY = { cause: "severity", finding: "basis" };

// An untouched page shows its first failure that has pictures, and its address says nothing of it.
function firstFailure() {
  const first = matchingRows(state).slice(0, PAGE_ROWS);
  const hasPictures = (row) => storedDetail(row)?.evidence.some((evidence) => evidence.pictures.length);
  return first.find(hasPictures) || first.find((row) => row.kind.status !== "ok");
}

function render() {
  state = readState();
  opened = location.hash ? rowNamed(state.video) : firstFailure();
  drawFilters(state);
  drawTable(state, opened);
}

function go(changes, { replaces = false } = {}) {
  writeState({ ...state, ...changes }, { replaces });
  render();
}

function goToResults(changes) {
  go({ ...FROM_THE_TOP, ...changes });
  revealResults();
}

function toggleRow(row) {
  const top = rowElement(row).getBoundingClientRect().top;
  go(row === opened ? { video: "", page: pageShown(state, row) } : { video: row.path, page: "" });
  // The row that closes may have been above this one, which is to stay under the pointer.
  scrollBy(0, rowElement(row).getBoundingClientRect().top - top);
  if (opened) revealRow(opened);
  else rowElement(row).querySelector("button").focus({ preventScroll: true });
}

function sortBy(sort) {
  go({ sort, down: sort === state.sort && !state.down ? "1" : "", ...FROM_THE_TOP });
  document.querySelector(`[data-sort="${sort}"]`).focus({ preventScroll: true });
}

function turnPage(button, step) {
  go({ page: pageShown(state, opened) + step, video: "" });
  // The top pager stays in view all the way down, so the new page's first row may lie far above.
  const isScrolledPast = byId("results").getBoundingClientRect().top < 0;
  if (button.disabled || button.closest("#bottom-pager")) revealResults();
  else if (isScrolledPast) byId("results").scrollIntoView();
}

// Whatever the reader does next may leave this entry of the history, to which Back then returns.
function rememberPlace() {
  history.replaceState({ top: scrollY }, "");
}

function followAddress() {
  render();
  if (history.state) return scrollTo(0, history.state.top);
  if (!location.hash) return;
  if (opened) revealRow(opened);
  else revealResults();
}

const CLICKS = {
  "[data-filter]": (link) => goToResults({ ...NO_FILTERS, show: DEFAULTS.show, ...choicesIn(link.hash) }),
  "#skip": revealResults,
  "#all": () => goToResults(NO_FILTERS),
  "[data-remove]": (button) => goToResults({ [button.dataset.remove]: "" }),
  "[data-unit]": (button) => go({ ...NO_FILTERS, ...FROM_THE_TOP, show: button.dataset.unit }),
  "[data-row]": (button) => toggleRow(rowsByNumber[button.dataset.row]),
  "[data-sort]": (button) => sortBy(button.dataset.sort),
  ".previous": (button) => turnPage(button, -1),
  ".next": (button) => turnPage(button, 1),
  ".copy": copyCommand,
};

addEventListener("click", (event) => {
  const opensAnotherTab = event.target.closest("a") && (event.ctrlKey || event.metaKey || event.shiftKey);
  const selector = Object.keys(CLICKS).find((selector) => event.target.closest(selector));
  if (!selector || opensAnotherTab) return;
  event.preventDefault();
  CLICKS[selector](event.target.closest(selector));
});
byId("search").oninput = ({ target }) => go({ name: target.value, ...FROM_THE_TOP }, { replaces: Boolean(state.name) });
for (const menu of all("#filters select")) {
  const ended = NARROWED_BY[menu.id] ? { [NARROWED_BY[menu.id]]: "" } : {};
  menu.onchange = () => go({ [menu.id]: menu.value, ...ended, ...FROM_THE_TOP });
}
history.scrollRestoration = "manual"; // the browser would scroll before the rows are drawn
for (const type of ["click", "input"]) addEventListener(type, rememberPlace, { capture: true });
addEventListener("hashchange", followAddress);
followAddress();
