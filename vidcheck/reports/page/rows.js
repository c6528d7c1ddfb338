// The rows, and which of them match the reader's choices, in which order. Nothing here draws.
const STATUSES = ["error", "warning", "unchecked", "ok"];
const FILTERS = ["name", "prospect", "status", "cause", "severity", "finding", "basis", "loader", "outcome"];

// Rows that differ only in their path and length share one kind.
const kinds = parsed(byId("kinds"));
const rowsByNumber = all('script[id^="rows-"]').flatMap(parsed).map((stored, number) => {
  const [path, kind, frames] = stored;
  return { path, kind: kinds[kind], frames, number, stored, sortKey: numbersInOrder(path) };
});
const compare = (a, b) => (a > b) - (a < b);
const rows = [...rowsByNumber].sort((a, b) => compare(a.sortKey, b.sortKey));

const rowNamed = (path) => (path ? rows.find((row) => row.path === path) : undefined);
const videosOf = (episode) => episode.stored.slice(3).map((number) => rowsByNumber[number]);

// Each number is led by its length, so that 9 comes before 10. A collator takes several times as long.
function numbersInOrder(path) {
  return path.replace(/0*(\d+)/g, (_, digits) => `0${String.fromCharCode(digits.length)}${digits}`);
}

// Each loader that has something against it, with a word on what unless it was seen to fail.
function describeLoaders({ outcomes, faults }) {
  const notes = new Map();
  for (const [, loader, basis, severity] of faults) {
    if (loader) notes.set(loader, basis === "predicted" ? basis : severity);
  }
  for (const [loader, outcome] of outcomes) {
    if (outcome !== "right") notes.set(loader, outcome);
  }
  const isPlain = (note) => ["faulty", "error", "note"].includes(note);
  return [...notes].sort().map(([loader, note]) => (isPlain(note) ? loader : `${loader} (${note})`)).join(", ");
}

for (const kind of kinds) {
  kind.cells = {
    prospect: kind.prospect ?? "",
    status: kind.status,
    cause: kind.causes.map(([severity, code]) => (severity === "note" ? `risky: ${code}` : code)).join(", "),
    findings: kind.effects.join(", "),
    loaders: describeLoaders(kind),
  };
}

const SORT_KEYS = {
  path: (row) => row.sortKey,
  prospect: (row) => row.kind.cells.prospect,
  status: (row) => STATUSES.indexOf(row.kind.status),
  cause: (row) => row.kind.cells.cause,
  findings: (row) => row.kind.cells.findings,
  loaders: (row) => row.kind.cells.loaders,
  frames: (row) => row.frames ?? -1,
};

function isOfKind(kind, state) {
  const fits = (name, value) => !state[name] || state[name] === value;
  const hasCause = kind.causes.some(([severity, code]) => fits("cause", code) && fits("severity", severity));
  // With a loader chosen, a finding or an outcome must be that loader's.
  const hasFault = kind.faults.some(([code, loader, basis]) => fits("finding", code) && fits("basis", basis) && fits("loader", loader));
  const outcomes = kind.outcomes.filter(([loader]) => fits("loader", loader)).map(([, outcome]) => outcome);

  if (kind.unit !== state.show || !fits("status", kind.status) || !fits("prospect", kind.prospect)) return false;
  if ((state.cause || state.severity) && !hasCause) return false;
  if ((state.finding || state.basis) && !hasFault) return false;
  if (state.outcome) return outcomes.includes(state.outcome);
  // A loader alone means whatever is wrong with it.
  return !state.loader || hasFault || outcomes.some((outcome) => outcome !== "right");
}

let lastFound = { query: null, rows: [] };

function matchingRows(state) {
  const query = JSON.stringify([...FILTERS, "show", "sort", "down"].map((name) => state[name]));
  if (query !== lastFound.query) {
    const wanted = new Set(kinds.filter((kind) => isOfKind(kind, state)));
    const text = state.name?.toLowerCase();
    const matching = rows.filter((row) => wanted.has(row.kind) && (!text || row.path.toLowerCase().includes(text)));
    const [key, direction] = [SORT_KEYS[state.sort], state.down ? -1 : 1];
    lastFound = { query, rows: matching.sort((a, b) => direction * compare(key(a), key(b))) };
  }
  return lastFound.rows;
}
