// All that the reader has chosen lives in the address, so that a link and Back both work.
const DEFAULTS = { show: byId("results").dataset.firstUnit, sort: "status" };
const NO_FILTERS = Object.fromEntries(FILTERS.map((name) => [name, ""]));
const FROM_THE_TOP = { page: "", video: "" };

const choicesIn = (hash) => Object.fromEntries([...new URLSearchParams(hash.slice(1))].filter(([, value]) => value));

function readState() {
  const state = { ...DEFAULTS, ...choicesIn(location.hash) };
  if (!Object.hasOwn(SORT_KEYS, state.sort)) state.sort = DEFAULTS.sort;
  if (!kinds.some((kind) => kind.unit === state.show)) state.show = DEFAULTS.show;
  const opened = rowNamed(state.video);
  if (!opened || matchingRows(state).includes(opened)) return state;
  // A link to a video shows that video, whatever else it asks for.
  return { ...state, ...NO_FILTERS, show: opened.kind.unit };
}

function writeState(state, { replaces }) {
  const chosen = Object.entries(state).filter(([name, value]) => value && value !== DEFAULTS[name]);
  const hash = `#${new URLSearchParams(chosen).toString() || "all"}`;
  if (hash !== location.hash) history[replaces ? "replaceState" : "pushState"](null, "", hash);
}
