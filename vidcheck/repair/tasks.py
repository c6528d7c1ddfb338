"""Which of a run's videos are to be mended, and where each output goes."""

import contextlib
import functools
import os
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path, PurePosixPath

import msgspec
import xxhash

from vidcheck.errors import UsageError
from vidcheck.plumbing.wording import codec_name
from vidcheck.results.catalogue import FRAMES_GONE, LOADER_RELEASE
from vidcheck.results.records import COULD_NOT_CHECK, NOT_DECODED, Finding, Record, is_depth_format
from vidcheck.results.repairs import RECEIPTS_DIR, Kept, Repair, receipt_path
from vidcheck.results.run_folder import Run
from vidcheck.sources.addresses import Address, address_under, split_member
from vidcheck.sources.archives.listing import Listings
from vidcheck.sources.items import Item, video_at
from vidcheck.sources.stored_files import StoredFile
from vidcheck.sources.urls import is_url
from vidcheck.traits.encoding import ENCODERS
from vidcheck.traits.encoding_choice import FixOptions
from vidcheck.traits.fix_plans import has_lost_frames, needs_fix, needs_true_rate, why_size_stays
from vidcheck.traits.predictions.nvdec import UNFIT_SIZE

SOURCE_CHANGED = "the source has changed since the check; check it again"

_MAX_NAME_BYTES = 220  # leaves room under the usual 255 for the timestamps' file


class FixTask(msgspec.Struct, frozen=True, kw_only=True):
    item: Item
    record: Record
    dest_dir: str
    output_name: str
    salvage: bool
    options: FixOptions
    keep: Kept
    abandoned: tuple[str, ...] = ()  # what a killed run left of this video


def fix_tasks(
    run: Run,
    dest_dir: Path,
    salvage: bool,
    options: FixOptions,
    keep_of: Callable[[Record], Kept],
    stored_file_at: Callable[[str], StoredFile],
) -> Iterator[FixTask | Repair]:
    """Yield for each record a task or, where there is nothing to try, the result."""
    if os.path.realpath(dest_dir) == os.path.realpath(run.root):
        raise UsageError(f"--dest is the corpus itself, {run.root}, and originals are never changed")
    abandoned = defaultdict(list)
    for partial in (dest_dir / RECEIPTS_DIR).glob("*.partial"):
        abandoned[partial.name.partition(".")[0]].append(str(partial))
    for record in run:
        if result := _settle_without_mending(record, salvage, options):
            yield result
            continue
        name = output_name(record.path, run)
        if os.path.relpath(os.path.realpath(dest_dir / name), os.path.realpath(run.root)) in run:
            yield Repair(path=record.path, outcome="skipped", reason=f"{dest_dir / name} is an original")
            continue
        yield FixTask(
            item=video_at(address_under(str(run.root), record.path), record.path, stored_file_at),
            record=record,
            dest_dir=str(dest_dir),
            output_name=name,
            salvage=salvage,
            options=options,
            keep=keep_of(record),
            abandoned=tuple(abandoned.get(receipt_path(dest_dir, record.path).stem, ())),
        )


def _settle_without_mending(record: Record, salvage: bool, options: FixOptions) -> Repair | None:
    """Return the result for a video on which there is nothing to try, or None if it is to be mended."""
    has_other_codec = _has_other_codec(record, options)
    if _is_accepted(record) and not has_other_codec:
        return Repair(path=record.path, outcome="not-needed", reason="its findings are ignored")
    if has_lost_frames(record.findings):
        can_salvage = record.video is not None and record.kind == "video"
        if salvage and can_salvage:
            return None
        return frames_gone(record.path, record.findings, can_salvage=can_salvage)
    if reason := _why_size_stays(record):
        return Repair(path=record.path, outcome="failed", reason=reason)
    # The check gives no command for a bug that an upgrade ends, but a user may still ask for a cure.
    has_release_bug = any(finding.cause == LOADER_RELEASE for finding in record.findings)
    if record.fix is not None or has_other_codec or has_release_bug:
        return None
    if record.video is not None and needs_true_rate(record.findings):  # which earlier releases could not cure
        return None
    return _explain_lack_of_plan(record)


def _why_size_stays(record: Record) -> str | None:
    """Return why a video that needs a cure was given no command, if its size is the reason."""
    if record.fix is not None or not needs_fix(record.findings):
        return None
    for finding in record.findings:
        if size := (finding.details or {}).get(UNFIT_SIZE):
            return why_size_stays(*size)
    return None


def _explain_lack_of_plan(record: Record) -> Repair:
    if any(finding.code == "unreadable" for finding in record.findings):
        return Repair(path=record.path, outcome="skipped", reason=record.findings[0].message)
    if record.status == "error":
        reason = f"no new file can mend this: {record.findings[0].message}"
        return Repair(path=record.path, outcome="failed", reason=reason)
    if record.status == "unchecked":
        why = next(f.message for f in record.findings if f.code in (COULD_NOT_CHECK, NOT_DECODED))
        return Repair(path=record.path, outcome="unchecked", reason=f"it was not checked: {why}")
    return Repair(path=record.path, outcome="not-needed", reason="no loader fails on it")


def in_archive_order(
    tasks: Iterable[FixTask], run: Run, stored_file_at: Callable[[str], StoredFile]
) -> list[FixTask]:
    """Return the tasks so that each archive's members come as they are stored, and need only one pass."""
    listings = Listings(run.path)

    @functools.cache
    def positions_in(base: str) -> dict[str, int]:
        with contextlib.suppress(OSError):
            if listing := listings.known(stored_file_at(base)):
                return {name: position for position, name in enumerate(listing.names)}
        return {}

    def order(task: FixTask) -> tuple[str, int]:
        base, member = Address.of_key(run.root, task.record.path)
        return base, 0 if member is None else positions_in(base).get(member, 0)

    return sorted(tasks, key=order)


def _is_accepted(record: Record) -> bool:
    is_ignored = any(finding.ignored for finding in record.findings)
    return is_ignored and record.status not in ("error", "unchecked") and not needs_fix(record.findings)


def _has_other_codec(record: Record, options: FixOptions) -> bool:
    if record.video is None or record.frames is None:
        return False
    return record.video.breaks_uniformity(options.codec)


def commonest_codec(run: Run) -> str | None:
    """Return the codec that most of a run's sound videos have. Raises UsageError if `fix` cannot write it."""
    sound = (record.video for record in run if record.video and not has_lost_frames(record.findings))
    codecs = Counter(video.codec for video in sound if not is_depth_format(video.pixel_format))
    codec = max(sorted(codecs), key=lambda codec: (codecs[codec], codec in ENCODERS), default=None)
    if codec is not None and codec not in ENCODERS:
        known = ", ".join(map(codec_name, ENCODERS))
        raise UsageError(f"the commonest codec is {codec_name(codec)}, and --uniform writes only {known}")
    return codec


def output_name(path: str, run: Run) -> str:
    """Return where a video's output goes, relative to the destination.

    An MP4 keeps its name, and any other gains `.mp4`. Where two could meet, a digest parts them.
    """
    archive, member = split_member(path)
    if member is not None or is_url(path):  # whose own name is not the user's, and may be anything
        folder = re.sub(r"[^\w.-]+", "_", os.path.basename(archive))[:80].lstrip(".")
        return f"{folder}.fixed/{xxhash.xxh3_64_hexdigest(os.fsencode(path))}.mp4"
    *folders, name = (
        "_" if part in ("..", "/", RECEIPTS_DIR) else part for part in PurePosixPath(path).parts
    )
    plain = "/".join([*folders, name if name.endswith(".mp4") else f"{name}.mp4"])
    is_free = plain == path or (plain == f"{path}.mp4" and plain not in run)
    if is_free and len(os.fsencode(name)) <= _MAX_NAME_BYTES:
        return plain
    return "/".join([*folders, f"{name[:40]}.{xxhash.xxh3_64_hexdigest(os.fsencode(path))}.mp4"])


def frames_gone(path: str, findings: Sequence[Finding], *, can_salvage: bool) -> Repair:
    damage = next(
        (finding.message for finding in findings if finding.code in FRAMES_GONE), "no frame decodes"
    )
    salvage = ", or keep what is readable with --salvage" if can_salvage else ""
    return Repair(path=path, outcome="frames-gone", reason=f"{damage}. Get a fresh copy{salvage}")
