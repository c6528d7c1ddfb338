"""The answer to "can I train on this?", and the one thing to do next."""

import itertools
import os
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from vidcheck.checks.traits.conforming import Recipe, geometry_for
from vidcheck.checks.traits.encoding import ENCODERS
from vidcheck.curation.checked import CheckedCorpus
from vidcheck.curation.readiness import Outlook, Prospect, Readiness
from vidcheck.errors import UsageError
from vidcheck.reports.next_check import NOT_KNOWN_YET, check_command, lacked_gpu
from vidcheck.reports.remarks import remark_on_mixed_formats
from vidcheck.results.assessment import Cure, assess
from vidcheck.results.catalogue import catalogue
from vidcheck.results.decisions import Drop, Reason
from vidcheck.results.journal import Answers, corpus_in_journal, journal_beside
from vidcheck.results.manifests import extent_of, gaps_in
from vidcheck.results.records import Record
from vidcheck.results.target import Target
from vidcheck.run.merged import MergedRuns
from vidcheck.system.shell import path_argument, shell_line
from vidcheck.system.wording import count_of, first_few

PROSPECT_MEANINGS = {
    Prospect.READY: "It can be trained on as it is, with the loaders that were checked.",
    Prospect.MENDABLE: "`vidcheck fix` has a cure to try, and keeps the new file only once it is proved.",
    Prospect.NEEDS_FRESH_COPY: "Frames are gone, and no re-encode can bring them back.",
    Prospect.UNFIT: "Re-encoding cannot help, as with a clip that is too short or a row with a wrong range.",
    Prospect.NOT_CHECKED: "It was not checked in full, or has changed since, so it may be healthy or not.",
}


def readiness_line(readiness: Readiness) -> str:
    """Return the sentences that count the videos, or a LeRobot dataset's episodes, by their prospect."""
    if readiness.was_only_scanned:
        return NOT_KNOWN_YET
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
    if extent := extent_of(readiness.checked.manifests):
        line += f", for {extent}"
    if readiness.rows_left_out:
        parts.append(f"{count_of(readiness.rows_left_out, 'row')} of usable videos must be left out")
    if any(mix.status == "error" for mix in readiness.runs.mixes()):
        line += ", each alone, but some fail together"
    line = "; ".join([line, *parts]) + "."
    if not readiness.checked.is_on_this_machine:
        line += f" That is as they were checked, since {readiness.runs.root} is not on this machine."
    if readiness.checked.changed_lists:
        line += (
            f" That is by the old rows, since {first_few(readiness.checked.changed_lists, 3)} has changed."
        )
    return line


def mixing_lines(readiness: Readiness) -> list[str]:
    """Return the warnings on each reader of a pipeline that has several. A summary has those on one alone."""
    manifest, together = readiness.runs.manifests[-1], readiness.runs.together
    lines = (
        line
        for formats in (readiness.formats if manifest.pipeline.by_reader else ())
        for line in remark_on_mixed_formats(formats.codecs, formats.sizes, manifest, together)
    )
    return list(dict.fromkeys(lines))


def next_command(readiness: Readiness) -> str | None:
    """Return the command that leads on to something to train on, or None for a check that is not known."""
    runs, (counts, _) = readiness.runs, _counts_and_unit(readiness)
    if (
        not gaps_in(runs.manifests)
        and not readiness.is_outdated
        and (command := encode_command(runs, readiness.checked))
    ):
        return command
    is_partial = any(one.settings.quick or one.settings.is_watched for one in runs.manifests[-1:])
    has_no_verdict = counts[Prospect.NOT_CHECKED] == counts.total()
    ran_no_loader = bool(runs.manifests) and all(map(lacked_gpu, runs.manifests))
    if is_partial or ran_no_loader or has_no_verdict or gaps_in(runs.manifests) or readiness.is_outdated:
        is_one_check = len(runs.runs) == len(readiness.checked.manifests) == 1
        return check_command(runs.manifests[-1], str(runs.runs[0].path)) if is_one_check else None
    return shell_line(_choose_command(readiness, [path_argument(str(run.path)) for run in runs.runs]))


def encode_command(runs: MergedRuns, checked: CheckedCorpus) -> str | None:
    """Return the command that meets what a run requires, if a video misses it."""
    target = runs.manifests[-1].settings.target if runs.manifests else Target()
    if not any(target._replace(sound=False)) or len(runs.runs) > 1 or not checked.is_on_this_machine:
        return None
    if target.codec not in (None, *ENCODERS) or any(side % 2 for side in target.size or ()):
        return None  # `encode` writes no such video
    has_miss = needs_upscale = False
    for record in runs:
        if record.video and any(assess(finding).cure is Cure.ENCODE for finding in record.findings):
            display = record.video.display_width or 1, record.video.display_height or 1
            has_miss, needs_upscale = True, needs_upscale or geometry_for(display, Recipe(target)).is_enlarged
    if not has_miss:
        return None
    flags = [
        "--dest",
        _choose_destination(checked),
        *target.encode_flags(),
        *(["--upscale"] if needs_upscale else []),
    ]
    return shell_line(["vidcheck", "encode", path_argument(str(runs.runs[0].path)), *flags])


def _choose_command(readiness: Readiness, run_dirs: Sequence[str]) -> list[str]:
    counts, unit = _counts_and_unit(readiness)
    loader = readiness.runs.loader
    # `fix` judges by all the loaders, and needs the videos.
    can_fix = loader is None and readiness.checked.is_on_this_machine
    if can_fix and (
        counts[Prospect.MENDABLE] or (counts[Prospect.READY] and readiness.needs_more_than_a_list)
    ):
        flags = ["--whole", *(["--uniform"] if readiness.needs_uniform else [])]
        return ["vidcheck", "fix", *run_dirs, "--dest", _choose_destination(readiness.checked), *flags]
    report = ["vidcheck", "report", *run_dirs, *(["--loader", loader] if loader else []), "--format"]
    if not counts[Prospect.READY] and not counts[Prospect.MENDABLE]:
        return [*report, "bad", *_choice_of_list(readiness)]
    if unit == "episode" and len({top for top, _ in readiness.episodes}) == 1:
        return [*report, "episodes"]
    return [*report, "good", *_choice_of_list(readiness)]


def next_step(outlook: Outlook, record: Record) -> str:
    """Return the one thing to do about a video, as a sentence. Commands are in backticks."""
    prospect, decision = outlook
    if prospect == Prospect.MENDABLE:
        return "Run `vidcheck fix`, which can probably mend it."
    if prospect == Prospect.NEEDS_FRESH_COPY:
        return "Get a fresh copy, since no re-encode can bring the data back."
    if not isinstance(decision, Drop):
        warnings = (one.code for one in record.findings if one.severity == "warning")
        advice = next((catalogue()[code].advice for code in warnings if code in catalogue()), None)
        return f"You can train on it. {advice}" if advice else "Nothing: it is ready to train on."
    if decision.reason == Reason.CHANGED:
        return "Check it again, since it has gone or changed since this check."
    if prospect == Prospect.NOT_CHECKED:
        return "Check it again in full before you train on it."
    errors = [finding for finding in record.findings if finding.severity == "error"]
    if errors and all(finding.is_loaders_own for finding in errors):
        return "Change the loader or its options, since it fails in this way on any video."
    if any(assess(finding).cure is Cure.ENCODE for finding in errors):
        return "Run `vidcheck encode`, which brings it to what is required."
    if record.episodes:
        return "Leave out its bad episodes, as the list from `--format episodes` does."
    return f"Leave it out, as the list from `--format good` does ({decision.reason})."


def _counts_and_unit(readiness: Readiness) -> tuple[Counter[Prospect], str]:
    if readiness.is_only_episodes:
        return Counter(readiness.episodes.values()), "episode"
    return readiness.videos, "video"


def _choice_of_list(readiness: Readiness) -> list[str]:
    """Return the flag that `report` needs to write a list back, if the run had several."""
    lists = readiness.checked.corpus.lists
    return ["--list", lists[0].stored.source] if len(lists) > 1 else []


def _choose_destination(checked: CheckedCorpus) -> str:
    """Return a folder that is new or holds this corpus, in the current one or else beside the corpus."""
    parent = os.getcwd()
    while parent != "/" and checked.corpus.folder_around(parent):
        parent = os.path.dirname(parent)
    names = itertools.chain(["ready"], (f"ready-{number}" for number in itertools.count(2)))
    paths = (Path(parent, name) for name in names)
    return os.path.relpath(next(path for path in paths if _may_be_destination(path, checked)))


def _may_be_destination(path: Path, checked: CheckedCorpus) -> bool:
    if checked.corpus.folder_around(path):
        return False
    if not os.path.lexists(path):
        return True
    try:
        owner = corpus_in_journal(journal_beside(path))
    except (OSError, UsageError):
        return False
    return owner is not None and replace(owner, answers=Answers()) == checked.name()
