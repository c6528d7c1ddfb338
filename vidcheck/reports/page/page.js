"use strict";
const [PATH, STATUS, CAUSES, EFFECTS, LOADERS, FRAMES, NUMBER] = [0, 1, 2, 3, 4, 5, 6];
const PAGE_ROWS = 100;
const RANKS = { error: 0, warning: 1, unchecked: 2, ok: 3 };

const byId = (id) => document.getElementById(id);
const parsed = (block) => block && JSON.parse(block.textContent);
const advice = parsed(byId("advice"));
const rows = [...document.querySelectorAll('script[id^="rows-"]')].flatMap(parsed);
rows.forEach((row, number) => row.push(number));
const view = { column: STATUS, direction: 1, first: 0, rows };

// Strings become text nodes, so no name is ever read as markup.
function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function shape(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

function plot(evidence) {
  const [left, right, top, bottom, equalDb] = [40, 490, 10, 96, 70];
  const wrong = evidence.wrong_probes;
  const last = Math.max(1, evidence.frames - 1, ...evidence.probes, ...wrong.map(([index]) => index));
  const x = (index) => left + ((right - left) * index) / last;
  const y = (db) => bottom - ((bottom - top) * (db === null ? equalDb : Math.min(db, 60))) / equalDb;
  const label = (text, x, y) => shape("text", { x, y, "text-anchor": "end" }, text);
  const svg = shape("svg", { viewBox: "0 0 500 132", width: 500, role: "img", "aria-label": "PSNR by index" });
  for (const db of [0, 20, 40, null]) {
    svg.append(shape("line", { class: "axis", x1: left, x2: right, y1: y(db), y2: y(db) }));
    svg.append(label(db === null ? "equal" : `${db} dB`, left - 5, y(db) + 3));
  }
  for (const index of evidence.keyframes) {
    svg.append(shape("line", { class: "keyframe", x1: x(index), x2: x(index), y1: top, y2: bottom }));
  }
  const points = evidence.in_order.map(([index, db]) => `${x(index)},${y(db)}`);
  svg.append(shape("polyline", { class: "psnr", points: points.join(" ") }));
  for (const index of evidence.probes) svg.append(shape("circle", { class: "probe", cx: x(index), cy: 104, r: 1.5 }));
  for (const [index, returned] of wrong) {
    const title = shape("title", {}, `index ${index} returned ${returned === null ? "no frame" : `frame ${returned}`}`);
    svg.append(shape("circle", { class: "wrong", cx: x(index), cy: 112, r: 2.5 }, title));
  }
  svg.append(label("probes", left - 5, 110), label("0", left + 3, 128), label(`index ${last}`, right + 4, 128));
  const legend = "PSNR in order. Dashed: keyframes. Grey: probes. Red: wrong after a seek.";
  return element("figure", {}, svg, element("figcaption", {}, legend));
}

function pictures({ pictures, pictured }) {
  const [stage, index] = pictured || [];
  const captions = [`expected at index ${index}`, `returned ${stage === "probe" ? "after a seek" : "in order"}`, "difference ×4"];
  return pictures.map((data, place) =>
    element("figure", {}, element("img", { src: `data:image/jpeg;base64,${data}`, alt: captions[place] }),
      element("figcaption", {}, captions[place])));
}

function command(text) {
  const code = element("code", {}, text);
  const button = element("button", { className: "copy" }, "Copy");
  button.onclick = async () => {
    getSelection().selectAllChildren(code);
    // The clipboard API is absent on a page served over plain HTTP.
    const copied = await navigator.clipboard?.writeText(text).then(() => true, () => false);
    button.textContent = copied || document.execCommand("copy") ? "Copied" : "Press Ctrl-C";
  };
  return [element("h3", {}, "Suggested command, not yet proved"), element("div", { className: "command" }, code, button)];
}

function detailOf(row) {
  const detail = parsed(byId(`detail-${row[NUMBER]}`));
  const quiet = (text) => element("p", { className: "quiet" }, text);
  const leftOut = quiet("To keep the page small, not all is shown here. `vidcheck inspect VIDEO` shows it.");
  if (!detail) return [row[CAUSES] ? leftOut : quiet("No loader read it. `vidcheck report --format jsonl` says why.")];
  const parts = detail.findings.map(([severity, label, loader, message]) =>
    element("p", {}, element("b", { className: severity, title: advice[label.split(" ").pop()] || "" }, label),
      loader ? ` [${loader}]` : "", `: ${message}`));
  for (const evidence of detail.evidence) {
    parts.push(element("h3", {}, evidence.loader), element("div", { className: "evidence" }, plot(evidence), ...pictures(evidence)));
  }
  if (detail.lacksEvidence) parts.push(leftOut);
  if (detail.command) parts.push(...command(detail.command));
  else if (detail.isGone) parts.push(quiet("No re-encode can bring the data back: get a fresh copy."));
  return parts;
}

function tableRow(row) {
  const opener = element("button", { className: "link", ariaExpanded: "false" }, row[PATH]);
  const cell = (content, className = "") => element("td", { className }, content);
  const made = element("tr", {}, cell(row[STATUS] === "ok" ? row[PATH] : opener), cell(row[STATUS], row[STATUS]),
    cell(row[CAUSES]), cell(row[EFFECTS]), cell(row[LOADERS]), cell(row[FRAMES] ?? "", "number"));
  opener.onclick = () => {
    const isOpen = opener.ariaExpanded === "true";
    opener.ariaExpanded = String(!isOpen);
    if (isOpen) made.nextSibling.remove();
    else made.after(element("tr", { className: "detail" }, element("td", { colSpan: 6 }, ...detailOf(row))));
  };
  return made;
}

function show(first) {
  const [total, count] = [view.rows.length, (number) => number.toLocaleString("en")];
  const end = Math.min(first + PAGE_ROWS, total);
  view.first = first;
  byId("items").tBodies[0].replaceChildren(...view.rows.slice(first, end).map(tableRow));
  byId("shown").textContent = total ? `${count(first + 1)} to ${count(end)} of ${count(total)}` : "none";
  byId("previous").disabled = first === 0;
  byId("next").disabled = end === total;
}

function refresh() {
  const words = byId("search").value.toLowerCase().split(/\s+/).filter(Boolean);
  const status = byId("status").value;
  const hasWords = (text) => words.every((word) => text.includes(word));
  const key = (row) => (view.column === STATUS ? RANKS[row[STATUS]] : row[view.column] ?? -1);
  view.rows = rows
    .filter((row) => (!status || row[STATUS] === status) && (!words.length || hasWords(row.slice(0, FRAMES).join(" ").toLowerCase())))
    .sort((a, b) => view.direction * ((key(a) > key(b)) - (key(a) < key(b))));
  for (const button of document.querySelectorAll("[data-column]")) {
    const isSorted = Number(button.dataset.column) === view.column;
    button.parentNode.ariaSort = isSorted ? (view.direction > 0 ? "ascending" : "descending") : null;
  }
  show(0);
}

byId("search").oninput = byId("status").onchange = refresh;
byId("previous").onclick = () => show(view.first - PAGE_ROWS);
byId("next").onclick = () => show(view.first + PAGE_ROWS);
document.addEventListener("click", ({ target }) => {
  const { column, cause } = target.dataset || {};
  if (column) Object.assign(view, { column: Number(column), direction: Number(column) === view.column ? -view.direction : 1 });
  if (cause) byId("search").value = cause;
  if (column || cause) refresh();
});
refresh();
// The page opens on its first failure that has pictures.
const pictured = view.rows.slice(0, PAGE_ROWS).findIndex((row) => parsed(byId(`detail-${row[NUMBER]}`))?.evidence.some((found) => found.pictures.length));
byId("items").tBodies[0].rows[Math.max(0, pictured)]?.querySelector("button")?.click();
