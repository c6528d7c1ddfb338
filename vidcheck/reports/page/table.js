// Drawing one page of rows, and the two pagers.
const PAGE_ROWS = 100;

const rowElement = (row) => byId(`row-${row.number}`);

// A column that is empty in every row, such as the length of episodes, is left out.
function columnsOf(unit) {
  const ofUnit = kinds.filter((kind) => kind.unit === unit);
  const isUsed = (name) => ofUnit.some((kind) => kind.cells[name]);
  const shared = ["prospect", "status", "cause", "findings", "loaders"].filter(isUsed);
  return ["path", ...shared, ...(unit === "items" ? ["frames"] : [])];
}

function headerCell(name, state) {
  const title = name === "path" && state.show === "episodes" ? "episode" : name;
  const button = element("button", { className: "link" }, title);
  button.dataset.sort = name;
  const direction = state.down ? "descending" : "ascending";
  return element("th", { className: `${name}-header`, ariaSort: name === state.sort ? direction : null }, button);
}

const meanings = parsed(byId("meanings"));

// Each code in a cell tells its meaning to whoever points at it.
function withMeanings(text) {
  const explained = (word) => (Object.hasOwn(meanings, word) ? element("abbr", { title: meanings[word] }, word) : word);
  return text.split(/([a-z0-9-]+)/).map(explained);
}

function cell(name, row, isOpen) {
  if (name === "path") {
    const opener = element("button", { className: "link", ariaExpanded: String(isOpen) }, row.path);
    opener.dataset.row = row.number;
    return element("td", { className: name }, opener);
  }
  if (name === "frames") return element("td", { className: name }, row.frames ?? "");
  if (name === "cause" || name === "findings") return element("td", { className: name }, ...withMeanings(row.kind.cells[name]));
  const made = element("td", { className: name === "status" ? row.kind.status : name }, row.kind.cells[name]);
  if (name === "prospect") made.dataset.prospect = row.kind.cells.prospect;
  return made;
}

function tableRows(row, columns, isOpen) {
  const made = element("tr", { id: `row-${row.number}` }, ...columns.map((name) => cell(name, row, isOpen)));
  if (!isOpen) return [made];
  const detail = element("td", { colSpan: columns.length }, ...detailOf(row, videosOf(row)));
  return [made, element("tr", { className: "detail" }, detail)];
}

// Returns the page's number, from 0. An opened row decides it.
function pageShown(state, opened) {
  const matching = matchingRows(state);
  const asked = opened ? matching.indexOf(opened) / PAGE_ROWS : Number(state.page) || 0;
  return Math.max(0, Math.min(Math.floor(asked), Math.ceil(matching.length / PAGE_ROWS) - 1));
}

function drawTable(state, opened) {
  const matching = matchingRows(state);
  const first = pageShown(state, opened) * PAGE_ROWS;
  const shown = matching.slice(first, first + PAGE_ROWS);
  const columns = columnsOf(state.show);
  byId("items").tHead.rows[0].replaceChildren(...columns.map((name) => headerCell(name, state)));
  byId("items").tBodies[0].replaceChildren(...shown.flatMap((row) => tableRows(row, columns, row === opened)));
  drawPagers(first, first + shown.length, matching.length);
  byId("not-found").hidden = !state.video || Boolean(opened);
  byId("not-found").textContent = `This page has no row named ${state.video}.`;
}

function drawPagers(first, end, total) {
  const count = (number) => number.toLocaleString("en");
  for (const pager of all(".pager")) {
    pager.querySelector(".shown").textContent = total ? `${count(first + 1)} to ${count(end)} of ${count(total)}` : "none";
    pager.querySelector(".previous").disabled = first === 0;
    pager.querySelector(".next").disabled = end === total;
  }
}

// Scrolls no further than it takes to show the row with as much of its detail as fits.
function revealRow(row) {
  const made = rowElement(row);
  made.querySelector("button").focus({ preventScroll: true });
  const top = made.getBoundingClientRect().top - byId("chosen").offsetHeight;
  const overhang = made.nextSibling.getBoundingClientRect().bottom - innerHeight;
  scrollBy(0, Math.floor(Math.min(top, Math.max(0, overhang + 1))));
}

function revealResults() {
  byId("results").focus({ preventScroll: true });
  byId("results").scrollIntoView();
}
