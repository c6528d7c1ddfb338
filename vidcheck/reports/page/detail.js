// What an opened row shows. The next step comes first, and nothing after it gives other advice.
const catalogue = parsed(byId("catalogue"));

const storedDetail = (row) => parsed(byId(`detail-${row.number}`));

function findingLine([severity, , label, loader, message]) {
  const name = element("b", { className: severity }, label);
  return element("p", { className: "finding" }, name, loader ? ` [${loader}]` : "", ": ", ...withCode(message));
}

function evidenceSection(evidence) {
  const figures = element("div", { className: "evidence" }, plot(evidence), ...pictures(evidence));
  return [element("h3", {}, evidence.loader), figures];
}

function videosSection(videos) {
  if (!videos.length) return [];
  const entries = videos.map(({ path, kind }) => {
    const link = element("a", { href: `#${new URLSearchParams({ video: path })}` }, path);
    return element("li", {}, link, " ", element("span", { className: kind.status }, kind.status));
  });
  return [element("h3", {}, "Its videos"), element("ul", { className: "videos" }, ...entries)];
}

function meaningsSection(codes) {
  const known = [...new Set(codes)].filter((code) => Object.hasOwn(catalogue, code));
  if (!known.length) return [];
  const terms = known.flatMap((code) => [element("dt", {}, code), element("dd", {}, ...withCode(catalogue[code]))]);
  const more = element("p", { className: "quiet" }, ...prose("`vidcheck explain CODE` says more about each."));
  return [element("h3", {}, "What this means"), element("dl", { className: "meanings" }, ...terms), more];
}

function commandLine(text, label) {
  return element("div", { className: "command" }, element("code", {}, text), element("button", { className: "copy" }, label));
}

// The page's own next command, which is the one that a mendable row's step names.
function fixSection({ prospect }) {
  const text = document.querySelector("#next-command code")?.textContent;
  return prospect === "mendable" && text?.startsWith("vidcheck fix ") ? [commandLine(text, "Copy")] : [];
}

function commandSection(text) {
  if (!text) return [];
  const title = element("summary", {}, "The ffmpeg command that fix tries first. Run by hand, it is not proved");
  return [element("details", { className: "by-hand" }, title, commandLine(text, "Copy ffmpeg's"))];
}

function detailOf(row, videos) {
  const { step, causes, faults } = row.kind;
  const hasFindings = causes.length > 0 || faults.some(([code]) => code !== "not-decoded");
  const detail = storedDetail(row) || { findings: [], evidence: [], lacksEvidence: hasFindings };
  const leftOut = "This page does not hold all that was found. `vidcheck inspect VIDEO` shows it.";
  const codes = [...causes.map(([, code]) => code), ...detail.findings.map(([, code]) => code), ...faults.map(([code]) => code)];
  return [
    element("p", { className: "step" }, element("b", {}, "Next step: "), ...prose(step)),
    ...fixSection(row.kind),
    ...detail.findings.map(findingLine),
    ...videosSection(videos),
    ...detail.evidence.flatMap(evidenceSection),
    ...(detail.lacksEvidence ? [element("p", { className: "quiet left-out" }, ...prose(leftOut))] : []),
    ...meaningsSection(codes),
    ...commandSection(detail.command),
  ];
}
