"""What `encode` would do to a corpus's labels, told from the records before anything is encoded."""

import contextlib
import itertools
import json
import os
from collections.abc import Iterator
from pathlib import Path

from vidcheck.checks.traits.conforming import Recipe, geometry_for
from vidcheck.checks.traits.encoding_choice import FixOptions
from vidcheck.curation.cures import settle_without_mending
from vidcheck.curation.labels.roles import Role
from vidcheck.curation.mended import References
from vidcheck.curation.plan import CorpusPlan
from vidcheck.errors import OverLimitError, UsageError
from vidcheck.results.aspects import Aspect
from vidcheck.results.decisions import Reason
from vidcheck.results.records import Record
from vidcheck.results.repairs import Repair
from vidcheck.sources.addresses import Address
from vidcheck.sources.lists.rows import Row
from vidcheck.sources.lists.stated import with_stated
from vidcheck.sources.row_expectations import StatedNumbers
from vidcheck.system.index import Index

_WHAT_A_ROW_SAYS = {
    Reason.REINDEXED: "counts frames of {}, and they would be other frames",
    Reason.OTHER_RATE: "states the rate of {}, which would change",
    Reason.OTHER_SIZE: "gives a size or a place in {}, whose size would change",
    Reason.WORSE_SOUND: "uses the sound of {}, which would go",
}


def expected_copy(recipe: Recipe, record: Record) -> Repair:
    """Return what will become of a video, if its encode succeeds."""
    if settled := settle_without_mending(record, salvage=False, options=FixOptions(recipe=recipe)):
        return settled
    video, rate = record.video, recipe.target.fps
    assert video is not None
    geometry = geometry_for(
        (video.display_width or video.width, video.display_height or video.height), recipe
    )
    if geometry.is_enlarged and not recipe.upscales:
        return Repair(path=record.path, outcome="failed", reason="it is too small")
    codes = {finding.code for finding in record.findings}
    changed = [Aspect.SIZE] if geometry.size != (video.width, video.height) or "rotation" in codes else []
    if record.sound and not recipe.keeps_sound:
        changed.append(Aspect.SOUND_TRACKS)
    return Repair(
        path=record.path,
        outcome="fixed",
        fixed=True,
        reason="",
        changed=tuple(changed),
        reindexed=recipe.target.misses_rate(video.fps or 0) or "variable-rate" in codes,
        fps=float(rate) if rate else video.fps,
    )


def refuse_labels_that_would_break(plan: CorpusPlan, recipe: Recipe) -> None:
    """Raise UsageError for the first row that relies on something which the recipe changes."""
    corpus, runs = plan.curator.corpus, plan.curator.checked.runs
    if corpus.cameras:
        raise UsageError(
            "a LeRobot dataset has a row for each frame, so encode would break it; use `vidcheck fix`"
        )
    for holder, address, referred in _references(plan):
        record = runs.get(address)
        copy = expected_copy(recipe, record) if record else None
        refusal = referred.refusal_of(record, copy) if record and copy and copy.fixed else None
        if refusal and refusal.reason in _WHAT_A_ROW_SAYS:
            fault = _WHAT_A_ROW_SAYS[refusal.reason].format(address.key_under(corpus.root))
            is_sidecar = holder in plan.roles.files and holder not in plan.roles.tables
            waiver = ". If training does not use that, give --by-name '*.json'" if is_sidecar else ""
            raise UsageError(
                f"nothing was encoded: {holder} {fault}. Encode the videos without it and label them "
                f"afterwards, or use `vidcheck fix`, which keeps what labels refer to{waiver}"
            )


def _references(plan: CorpusPlan) -> Iterator[tuple[str, Address, References]]:
    corpus, checked = plan.curator.corpus, plan.curator.checked
    found = (unit for table in plan.roles.tables.values() for unit in table.units())
    for unit in itertools.chain(corpus.units(), found):
        yield from (
            (unit.holder, address, References.of_row(expected))
            for address, expected in unit.videos
            if expected
        )
    for file, (*_, sidecar) in plan.roles.files.as_added():
        if sidecar.role == Role.SIDECAR and file.lower().endswith(".json") and not plan.is_by_name(file):
            yield from ((file, address, _of_sidecar(plan, file, address)) for address in sidecar.owners)
    for base in corpus.archives:
        if any(referred := References.of_columns(checked.storage.file_at(base))):
            yield from ((base, address, referred) for address in checked.runs.members_of(base))


def _of_sidecar(plan: CorpusPlan, file: str, video: Address) -> References:
    """Return what a JSON sidecar relies on, as a row with its fields would."""
    with contextlib.suppress(ValueError, RecursionError, OSError, OverLimitError):
        fields = json.loads(Path(plan.roles.local_path(file)).read_bytes())
        if isinstance(fields, dict) and (stated := with_stated(Row(1, None, (video,)), fields).stated):
            return References.of_row([StatedNumbers(((1, stated),))])
    return References()


def new_names(plan: CorpusPlan) -> Index[str, str] | None:
    """Return the address that each video with another ending has as an MP4, or None if names must stay.

    They stay if a list, a table or a file that is not understood may refer to them.
    """
    corpus, roles = plan.curator.corpus, plan.roles
    if corpus.lists or corpus.archives or roles.tables:
        return None
    for file, (*_, found) in roles.files.as_added():
        has_whole_name = any(
            os.path.basename(file).startswith(f"{os.path.basename(one.base)}.")
            and not one.base.endswith(".mp4")
            for one in found.owners
        )
        if found.role == Role.UNKNOWN or has_whole_name:
            return None
    by_stem, names = Index[str, Address](), Index[str, str]()
    for address in corpus.loose:
        by_stem.add(os.path.splitext(address.base)[0], address)
    for stem, (only, *others) in by_stem.by_key():
        # Of `a.avi` and `a.mkv`, each keeps its name.
        if not others and not only.is_remote and not only.base.endswith(".mp4"):
            names.add(only.base, f"{stem}.mp4")
    return names
