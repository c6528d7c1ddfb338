// Showing which filters are active.

// Also for a value that is in no menu, so that no row is hidden without a word.
function activeFilter(name, value) {
  const button = element("button", { className: "chip", ariaLabel: `Remove the filter ${name}: ${value}` }, `${name}: ${value}`);
  button.dataset.remove = name;
  return button;
}

function drawFilters(state) {
  const active = FILTERS.filter((name) => state[name]);
  byId("active").replaceChildren(...active.map((name) => activeFilter(name, state[name])));
  byId("all").hidden = !active.length;
  byId("filter-meanings").hidden = !state.severity && !state.basis;
  // Setting the same text again would break off a character that is being composed.
  if (byId("search").value !== (state.name || "")) byId("search").value = state.name || "";
  for (const menu of all("#filters select")) {
    menu.value = state[menu.id] || "";
    menu.className = state[menu.id] ? "chosen" : "";
  }
  // An episode has a loader's findings, but only a video has its outcome.
  if (byId("outcome")) byId("outcome").hidden = state.show === "episodes";
  for (const link of all("[data-filter]")) {
    const choices = { show: DEFAULTS.show, ...choicesIn(link.hash) };
    link.ariaCurrent = Object.entries(choices).every(([name, value]) => state[name] === value) ? "true" : null;
  }
  for (const button of all("[data-unit]")) button.ariaPressed = String(button.dataset.unit === state.show);
}
