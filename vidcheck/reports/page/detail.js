"use strict";
// What an opened row shows.
const byId = (id) => document.getElementById(id);
const parsed = (block) => block && JSON.parse(block.textContent);
const catalogue = parsed(byId("catalogue"));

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

const quiet = (...text) => element("p", { className: "quiet" }, ...text);
const PLACES = { order: "in order", sample: "in a sample", probe: "after a seek" };

function plot(evidence) {
  const [left, right, top, bottom, equalDb] = [62, 390, 22, 108, 70];
  const [wrong, failures] = [evidence.wrong_probes, evidence.failures];
  const last = Math.max(1, evidence.frames - 1, ...evidence.probes, ...[...wrong, ...failures].map(([index]) => index));
  const x = (index) => left + ((right - left) * index) / last;
  const y = (db) => bottom - ((bottom - top) * (db === null ? equalDb : Math.min(db, 60))) / equalDb;
  const label = (text, x, y, anchor = "end") => shape("text", { x, y, "text-anchor": anchor }, text);
  const upright = (kind, index) => shape("line", { class: kind, x1: x(index), x2: x(index), y1: top, y2: bottom });
  const svg = shape("svg", { viewBox: "0 0 400 156", role: "img", "aria-label": "How close each frame is" });
  for (const db of [0, 20, 40, null]) {
    svg.append(shape("line", { class: "axis", x1: left, x2: right, y1: y(db), y2: y(db) }));
    svg.append(label(db === null ? "identical" : `${db} dB`, left - 6, y(db) + 3));
  }
  svg.append(...evidence.keyframes.map((index) => upright("keyframe", index)));
  svg.append(shape("polyline", { class: "psnr", points: evidence.in_order.map(([index, db]) => `${x(index)},${y(db)}`).join(" ") }));
  for (const index of evidence.probes) svg.append(shape("circle", { class: "probe", cx: x(index), cy: 121, r: 1.5 }));
  for (const [index] of wrong) svg.append(shape("circle", { class: "wrong", cx: x(index), cy: 134, r: 2.5 }));
  for (const [index] of failures) svg.append(upright("failure", index), label("✕", x(index), top - 4, "middle"));
  svg.append(label("seeks", left - 6, 124), label("wrong", left - 6, 137));
  svg.append(label("index 0", left, 152, "start"), label(`index ${last}`, right, 152));
  const legend = [
    "The line shows how close each frame is to the right one when the video is read in order. Higher is closer.",
    "Dashed lines are keyframes. Grey dots are where a seek was tried, and red dots are where a seek gave a wrong picture.",
    ...failures.map(([index, how, stage]) => `✕ ${how} at index ${index}, ${PLACES[stage]}.`),
  ];
  return element("figure", { className: "plot" }, svg, element("figcaption", {}, legend.join(" ")));
}

function pictures({ pictures, pictured, returned_index: returned }) {
  const [stage, index] = pictured || [];
  const what = returned === null ? "" : `: frame ${returned}`;
  const captions = [`Expected at index ${index}`, `Returned ${PLACES[stage]}${what}`, "The difference, 4 times as bright"];
  return pictures.map((data, place) =>
    element("figure", { className: "picture" }, element("img", { src: `data:image/jpeg;base64,${data}`, alt: captions[place] }),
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

function meanings(codes) {
  const terms = codes.filter((code) => catalogue[code]).flatMap((code) =>
    [element("dt", {}, code), element("dd", {}, catalogue[code].join(" "))]);
  return terms.length ? [element("h3", {}, "What this means, and what to do"), element("dl", { className: "meanings" }, ...terms)] : [];
}

function detailOf(row) {
  const detail = parsed(byId(`detail-${row.number}`));
  const causes = row.kind.causes.map(([, code]) => code);
  const leftOut = quiet("To keep the page small, not all is shown here. `vidcheck inspect VIDEO` shows it.");
  if (!detail) return causes.length ? [leftOut, ...meanings(causes)] : meanings(["not-decoded"]);
  const parts = detail.findings.map(([severity, label, loader, message]) =>
    element("p", {}, element("b", { className: severity }, label), loader ? ` [${loader}]` : "", `: ${message}`));
  for (const evidence of detail.evidence) {
    parts.push(element("h3", {}, evidence.loader), element("div", { className: "evidence" }, plot(evidence), ...pictures(evidence)));
  }
  if (detail.lacksEvidence) parts.push(leftOut);
  parts.push(...meanings([...new Set([...causes, ...detail.findings.map(([, label]) => label.split(" ").pop())])]));
  if (detail.command) parts.push(...command(detail.command));
  else if (detail.isGone) parts.push(quiet("No re-encode can bring the data back: get a fresh copy."));
  return parts;
}
