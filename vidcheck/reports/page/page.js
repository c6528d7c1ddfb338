// The table. All that the reader has chosen lives in the address, so that a link and Back both work.
const PAGE_ROWS = 100;
const RANKS = { error: 0, warning: 1, unchecked: 2, ok: 3 };
const CHOICES = ["status", "cause", "loader", "outcome"];
const FILTERS = [...CHOICES, "severity", "name"];

// Rows that differ only in their path and length share one kind.
const kinds = parsed(byId("kinds"));
const rows = [...document.querySelectorAll('script[id^="rows-"]')].flatMap(parsed)
  .map(([path, kind, frames], number) => ({ path, kind: kinds[kind], frames, number }));
const COLUMNS = {
  path: (row) => row.path,
  status: (row) => row.kind.status,
  cause: (row) => row.kind.causes.map(([severity, code]) => severity === "note" ? `risky: ${code}` : code).join(", "),
  findings: (row) => row.kind.effects.join(", "),
  loaders: (row) => row.kind.loaders.filter(([, outcome]) => outcome !== "agrees").map((pair) => pair.join(" ")).join(", "),
  frames: (row) => row.frames ?? "",
};

const stateOf = (hash) => Object.fromEntries(new URLSearchParams(hash.slice(1)));
const hashOf = (state) => `#${new URLSearchParams(Object.entries(state).filter(([, value]) => value)).toString() || "all"}`;
let state = {};
let found = { query: null, rows: [] };

function go(changes, { replaces = false } = {}) {
  history[replaces ? "replaceState" : "pushState"](null, "", hashOf({ ...state, ...changes }));
  render();
}

function isOfKind(kind, { status, cause, severity, loader, outcome }) {
  // A loader alone means whatever is wrong with it.
  const isWanted = ([id, its]) => (!loader || id === loader) && (outcome ? its === outcome : its !== "agrees");
  return (!status || kind.status === status)
    && (!cause || kind.causes.some(([its, code]) => code === cause && (!severity || its === severity)))
    && (!(loader || outcome) || kind.loaders.some(isWanted));
}

function matchingRows() {
  const query = JSON.stringify([...FILTERS, "sort", "down"].map((name) => state[name]));
  if (query === found.query) return found.rows;
  const words = (state.name || "").toLowerCase().split(/\s+/).filter(Boolean);
  // Words that are all choices, such as "decord hang", are taken for those as well as for a name.
  const offers = (name, word) => [...byId(name).options].some(({ value }) => value === word);
  const order = words.some((word) => offers("loader", word)) ? CHOICES.toReversed() : CHOICES;
  const choiceOf = (word) => order.find((name) => offers(name, word));
  const typed = words.length && words.every(choiceOf) && Object.fromEntries(words.map((word) => [choiceOf(word), word]));
  const wanted = new Set(kinds.filter((kind) => isOfKind(kind, state)));
  const hasWords = (row) => words.every((word) => row.path.toLowerCase().includes(word)) || (typed && isOfKind(row.kind, typed));
  const key = state.sort !== "status" && Object.hasOwn(COLUMNS, state.sort) ? COLUMNS[state.sort] : (row) => RANKS[row.kind.status];
  const direction = state.down ? -1 : 1;
  const matching = rows.filter((row) => wanted.has(row.kind) && hasWords(row));
  found = { query, rows: matching.sort((a, b) => direction * ((key(a) > key(b)) - (key(a) < key(b)))) };
  return found.rows;
}

function tableRows(row) {
  const isOpen = row.path === state.video;
  const opener = element("button", { className: "link", ariaExpanded: String(isOpen) }, row.path);
  opener.onclick = () => {
    const top = opener.getBoundingClientRect().top;
    go({ video: isOpen ? "" : row.path, page: String(pageOf(row) || "") });
    // The row that closes may have been above this one, which is to stay under the pointer.
    const again = byId(`row-${row.number}`).querySelector("button");
    again.focus({ preventScroll: true });
    scrollBy(0, again.getBoundingClientRect().top - top);
  };
  const cells = Object.entries(COLUMNS).map(([name, text]) =>
    element("td", { className: name === "status" ? row.kind.status : name }, name === "path" && row.kind.status !== "ok" ? opener : text(row)));
  const made = element("tr", { id: `row-${row.number}` }, ...cells);
  if (!isOpen || row.kind.status === "ok") return [made];
  return [made, element("tr", { className: "detail" }, element("td", { colSpan: cells.length }, ...detailOf(row)))];
}

const pageOf = (row) => Math.floor(Math.max(0, matchingRows().indexOf(row)) / PAGE_ROWS);

function render() {
  state = stateOf(location.hash);
  const matching = matchingRows();
  const asked = state.page ? Number(state.page) || 0 : pageOf(rows.find((row) => row.path === state.video));
  const page = Math.max(0, Math.min(Math.floor(asked), Math.ceil(matching.length / PAGE_ROWS) - 1));
  const [first, end] = [page * PAGE_ROWS, Math.min((page + 1) * PAGE_ROWS, matching.length)];
  const count = (number) => number.toLocaleString("en");
  byId("items").tBodies[0].replaceChildren(...matching.slice(first, end).flatMap(tableRows));
  byId("shown").textContent = matching.length ? `${count(first + 1)} to ${count(end)} of ${count(matching.length)}` : "none";
  Object.assign(byId("previous"), { disabled: first === 0, onclick: () => go({ page: String(page - 1), video: "" }) });
  Object.assign(byId("next"), { disabled: end === matching.length, onclick: () => go({ page: String(page + 1), video: "" }) });
  markChosen();
}

function markChosen() {
  byId("search").value = state.name || "";
  for (const name of CHOICES) Object.assign(byId(name), { value: state[name] || "", className: state[name] ? "chosen" : "" });
  byId("all").hidden = !FILTERS.some((name) => state[name]);
  for (const link of document.querySelectorAll("[data-filter]")) {
    link.ariaCurrent = Object.entries(stateOf(link.hash)).every(([name, value]) => state[name] === value) ? "true" : null;
  }
  for (const button of document.querySelectorAll("[data-sort]")) {
    const isSorted = button.dataset.sort === (state.sort || "status");
    button.parentNode.ariaSort = isSorted ? (state.down ? "descending" : "ascending") : null;
  }
}

const FROM_THE_TOP = { page: "", video: "" };
byId("search").oninput = ({ target }) => go({ name: target.value, ...FROM_THE_TOP }, { replaces: Boolean(state.name) });
for (const name of CHOICES) {
  byId(name).onchange = ({ target }) => go({ [name]: target.value, ...(name === "cause" && { severity: "" }), ...FROM_THE_TOP });
}
for (const button of document.querySelectorAll("[data-sort]")) {
  const sort = button.dataset.sort;
  button.onclick = () => go({ sort, down: sort === (state.sort || "status") && !state.down ? "1" : "", ...FROM_THE_TOP });
}
for (const link of document.querySelectorAll("[data-filter], #all")) {
  link.onclick = (event) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    state = {};
    go(stateOf(link.hash));
    byId("filters").scrollIntoView();
  };
}
addEventListener("hashchange", render);
render();
if (location.hash) {
  (document.querySelector(".detail")?.previousSibling || byId("filters")).scrollIntoView();
} else {
  // The page opens on its first failure that has pictures.
  const first = matchingRows().slice(0, PAGE_ROWS);
  const hasPictures = (row) => parsed(byId(`detail-${row.number}`))?.evidence.some((evidence) => evidence.pictures.length);
  const opened = first.find(hasPictures) || first.find((row) => row.kind.status !== "ok");
  if (opened) go({ video: opened.path }, { replaces: true });
}
