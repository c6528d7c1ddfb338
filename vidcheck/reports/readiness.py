"""The answer to "can I train on this?", and the one thing to do next."""

import itertools
import os
from collections import Counter
from collections.abc import Sequence

from vidcheck.curation.decisions import Drop, Reason
from vidcheck.curation.readiness import Prospect, Readiness
from vidcheck.plumbing.wording import count_of
from vidcheck.results.records import Record
from vidcheck.sources.addresses import is_inside

PROSPECT_MEANINGS = {
    Prospect.READY: "It can be trained on as it is, with the loaders that were checked.",
    Prospect.MENDABLE: "`vidcheck fix` has a cure to try, and keeps the new file only once it is proved.",
    Prospect.NEEDS_FRESH_COPY: "Frames are gone, and no re-encode can bring them back.",
    Prospect.UNFIT: "It is left out for a reason that no new file ends, such as a wrong range in its row.",
    Prospect.NOT_CHECKED: "It was not checked in full, or has changed since, so it may be healthy or not.",
}


def readiness_line(readiness: Readiness) -> str:
    """Return the sentences that count the videos, or a LeRobot dataset's episodes, by their prospect."""
    counts, unit = _counts_and_unit(readiness)
    parts = []
    if mendable := counts[Prospect.MENDABLE]:
        parts.append(f"fix can probably mend {mendable:,}")
    if lost := counts[Prospect.NEEDS_FRESH_COPY]:
        parts.append(count_of(lost, "needs a fresh copy", "need a fresh copy"))
    if unfit := counts[Prospect.UNFIT]:
        parts.append(count_of(unfit, "is unfit in another way", "are unfit in other ways"))
    if unchecked := counts[Prospect.NOT_CHECKED]:
        parts.append(count_of(unchecked, "was not checked", "were not checked"))
    line = f"Ready to train on: {counts[Prospect.READY]:,} of {count_of(counts.total(), unit)}"
    if any(mix.status == "error" for mix in readiness.inventory.runs.mixes()):
        line += ", each alone, but some fail together"
    return "; ".join([line, *parts]) + "."


def next_command(readiness: Readiness, run_dirs: Sequence[str]) -> list[str]:
    """Return the words of the command that leads from a finished run to something to train on."""
    counts, unit = _counts_and_unit(readiness)
    usable = counts[Prospect.READY] + counts[Prospect.MENDABLE]
    runs = readiness.inventory.runs
    report = [
        "vidcheck",
        "report",
        *run_dirs,
        *(["--loader", runs.loader] if runs.loader else []),
        "--format",
    ]
    if not usable:
        return [*report, "bad", *_choice_of_list(readiness)]
    if (
        unit == "episode"
        and not counts[Prospect.MENDABLE]
        and len({top for top, _ in readiness.episodes}) == 1
    ):
        return [*report, "episodes"]
    # `fix` takes one run, and judges by all its loaders.
    if not counts[Prospect.MENDABLE] or len(run_dirs) > 1 or runs.loader:
        return [*report, "good", *_choice_of_list(readiness)]
    if any(manifest.settings.quick for manifest in runs.manifests[-1:]):  # which --whole refuses
        return ["vidcheck", "fix", *run_dirs, "--dest", _free_destination(readiness, "mended")]
    return ["vidcheck", "fix", *run_dirs, "--dest", _free_destination(readiness, "ready"), "--whole"]


def next_step(readiness: Readiness, record: Record) -> str:
    """Return the one thing to do about a video, as a sentence. Commands are in backticks."""
    prospect, decision = readiness.prospect_of(record), readiness.decision_on(record)
    if prospect == Prospect.MENDABLE:
        return "Run `vidcheck fix`, which can probably mend it."
    if prospect == Prospect.NEEDS_FRESH_COPY:
        return "Get a fresh copy, since no re-encode can bring the data back."
    if not isinstance(decision, Drop):
        return "Nothing: it is ready to train on."
    if decision.reason == Reason.CHANGED:
        return "Check it again, since it has gone or changed since this check."
    if prospect == Prospect.NOT_CHECKED:
        return "Check it again in full before you train on it."
    errors = [finding for finding in record.findings if finding.severity == "error"]
    if errors and all(finding.is_loaders_own for finding in errors):
        return "Change the loader or its options, since it fails in this way on any video."
    if record.episodes:
        return "Leave out its bad episodes, as `vidcheck report RUN --format episodes` does."
    return f"Leave it out, as `vidcheck report RUN --format good` does ({decision.reason})."


def _counts_and_unit(readiness: Readiness) -> tuple[Counter[Prospect], str]:
    if readiness.is_only_episodes:
        return Counter(readiness.episodes.values()), "episode"
    return readiness.videos, "video"


def _choice_of_list(readiness: Readiness) -> list[str]:
    """Return the flag that `report` needs to write a list back, if the run had several."""
    lists = readiness.inventory.lists
    return ["--list", lists[0].stored.source] if len(lists) > 1 else []


def _free_destination(readiness: Readiness, stem: str) -> str:
    """Return a new folder in the current one or, if that lies in the corpus, beside the corpus."""
    parent = os.getcwd()
    for folder in sorted(readiness.inventory.folders, key=len, reverse=True):
        if is_inside(parent, folder):
            parent = os.path.dirname(folder)
    names = itertools.chain([stem], (f"{stem}-{number}" for number in itertools.count(2)))
    free = (path for name in names if not os.path.lexists(path := os.path.join(parent, name)))
    return os.path.relpath(next(free))
