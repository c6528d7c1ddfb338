// The evidence against one loader: a plot of its reads, and three pictures.
const PLACES = { order: "in order", sample: "in a sample", probe: "after a seek" };

function plot(evidence) {
  const [left, right, top, bottom, equalDb] = [62, 390, 22, 108, 70];
  const { probes, failures } = evidence;
  const wrong = evidence.wrong_probes.map(([index]) => index);
  const wrongAsInOrder = evidence.wrong_as_in_order ?? [];
  const last = Math.max(1, evidence.frames - 1, ...probes, ...wrong, ...failures.map(([index]) => index));
  const x = (index) => left + ((right - left) * index) / last;
  const y = (db) => bottom - ((bottom - top) * (db === null ? equalDb : Math.min(db, 60))) / equalDb;
  const label = (text, x, y, anchor = "end") => shape("text", { x, y, "text-anchor": anchor }, text);
  const upright = (kind, index) => shape("line", { class: kind, x1: x(index), x2: x(index), y1: top, y2: bottom });
  const dots = (kind, indices, cy, r) => indices.map((index) => shape("circle", { class: kind, cx: x(index), cy, r }));

  const svg = shape("svg", { viewBox: "0 0 400 156", role: "img", "aria-label": "How close each frame is" });
  for (const db of [0, 20, 40, null]) {
    svg.append(shape("line", { class: "axis", x1: left, x2: right, y1: y(db), y2: y(db) }));
    svg.append(label(db === null ? "identical" : `${db} dB`, left - 6, y(db) + 3));
  }
  svg.append(...evidence.keyframes.map((index) => upright("keyframe", index)));
  const points = evidence.in_order.map(([index, db]) => `${x(index)},${y(db)}`).join(" ");
  svg.append(shape("polyline", { class: "psnr", points }));
  svg.append(...dots("probe", probes, 121, 1.5));
  svg.append(...dots("wrong", wrong, 130, 2.5), ...dots("wrong-as-in-order", wrongAsInOrder, 138, 2));
  for (const [index] of failures) svg.append(upright("failure", index), label("✕", x(index), top - 4, "middle"));
  svg.append(label("seeks", left - 6, 124), label("wrong", left - 6, 137));
  svg.append(label("index 0", left, 152, "start"), label(`index ${last}`, right, 152));
  return element("figure", { className: "plot" }, svg, element("figcaption", {}, legendOf(evidence)));
}

function legendOf({ probes, failures, wrong_as_in_order: wrongAsInOrder }) {
  const sentences = [
    "The line shows how close each frame is to the right one when the video is read in order. Higher is closer.",
    "Dashed lines are keyframes. Grey dots are where a seek was tried, and red dots are where a seek gave a wrong picture.",
  ];
  if (wrongAsInOrder?.length) {
    sentences.push("Red rings are where a seek gave the same wrong picture as the read in order.");
  } else if (wrongAsInOrder === null && probes.length) {
    sentences.push("This older run did not store which seeks gave the same wrong picture as the read in order, so those have no mark.");
  }
  sentences.push(...failures.map(([index, how, stage]) => `✕ ${how} at index ${index}, ${PLACES[stage]}.`));
  return sentences.join(" ");
}

function pictures({ pictures, pictured, returned_index: returned }) {
  const [stage, index] = pictured || [];
  const what = returned === null ? "" : `: frame ${returned}`;
  const captions = [`Expected at index ${index}`, `Returned ${PLACES[stage]}${what}`, "The difference, 4 times as bright"];
  return pictures.map((data, place) => {
    const image = element("img", { src: `data:image/jpeg;base64,${data}`, alt: captions[place] });
    return element("figure", { className: "picture" }, element("figcaption", {}, captions[place]), image);
  });
}
