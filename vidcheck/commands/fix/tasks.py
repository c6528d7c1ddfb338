"""Which of a run's videos are to be mended, and where each output goes."""

import contextlib
import itertools
import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path, PurePosixPath

import msgspec
import xxhash
from msgspec.structs import replace

from vidcheck.checks.traits.encoding_choice import FixOptions
from vidcheck.checks.video.fix_planner import default_keep
from vidcheck.commands.fix.keeping import Reliance
from vidcheck.curation.checked import CheckedCorpus
from vidcheck.curation.cures import settle_without_mending
from vidcheck.curation.labels.names import plain_path
from vidcheck.curation.verdicts import CodecOf
from vidcheck.results.aspects import Aspect
from vidcheck.results.records import Record
from vidcheck.results.repairs import RECEIPTS_DIR, Kept, Repair, receipt_path
from vidcheck.results.settings import LoaderInfo
from vidcheck.run.merged import MergedRuns
from vidcheck.sources.addresses import Address
from vidcheck.sources.corpus import Corpus
from vidcheck.sources.items import Item, video_at
from vidcheck.sources.storage.urls import is_url

SOURCE_CHANGED = "the source has changed since the check; check it again"

_MAX_NAME_BYTES = 220  # leaves room under the usual 255 for the timestamps' file


class FixRequest(msgspec.Struct, frozen=True, kw_only=True):
    """What the user asks of one run of `fix`."""

    salvage: bool = False
    options: FixOptions = FixOptions()
    keep: Kept | None = None
    allowed_losses: frozenset[Aspect] = frozenset()
    keeps_names: bool = False  # each copy will stand under its original's name


class FixTask(msgspec.Struct, frozen=True, kw_only=True):
    """One video for a worker to mend."""

    item: Item
    record: Record
    dest_dir: str
    output_name: str
    request: FixRequest
    reliance: Reliance
    abandoned: tuple[str, ...] = ()  # what a killed run left of this video

    @property
    def final_name(self) -> str:
        """The name of the file as training will see it. Some loaders go by its ending."""
        name = plain_path(self.item.address) if self.request.keeps_names else self.output_name
        stem, ending = os.path.splitext(os.path.basename(name))
        return f"{stem[:40] or 'video'}{ending[:16]}"

    def keep_for(self, loaders: Iterable[LoaderInfo], has_timed_streams: bool) -> Kept:
        """Return whether the copy is to keep its times or its indices."""
        is_timed = self.reliance.labels_need_times or self.reliance.has_timed_sidecar or has_timed_streams
        return self.request.keep or default_keep(loaders, is_timed)

    def must_keep_both(self, has_timed_streams: bool) -> bool:
        """Return whether labels need the indices, sound or subtitles the times, and nobody has chosen."""
        is_timed = has_timed_streams or self.reliance.has_timed_sidecar
        return self.request.keep is None and is_timed and self.reliance.labels_need_indices


def fix_tasks(
    records: Iterable[Record],
    checked: CheckedCorpus,
    dest_dir: Path,
    request: FixRequest,
    reliance_of: Callable[[Record], Reliance],
    codec_of: CodecOf,
) -> Iterator[FixTask | Repair]:
    """Yield for each record a task or, where there is nothing to try, the result."""
    corpus, runs, abandoned = checked.corpus, checked.runs, defaultdict(list)
    for partial in (dest_dir / RECEIPTS_DIR).glob("*.partial"):
        abandoned[partial.name.partition(".")[0]].append(str(partial))
    for record in records:
        own = request
        if codec := codec_of(record):
            own = replace(request, options=replace(request.options, codec=codec))
        if result := settle_without_mending(record, own.salvage, own.options):
            yield result
            continue
        address = Address.of_key(corpus.root, record.path)
        name = output_name(address, runs)
        if folder := corpus.folder_around((dest_dir / name).parent):
            yield Repair(path=record.path, outcome="skipped", reason=f"{dest_dir / name} leads into {folder}")
            continue
        from_root = os.path.relpath(os.path.realpath(dest_dir / name), os.path.realpath(runs.root))
        if runs.has(Address.of_key(runs.root, from_root)):
            yield Repair(path=record.path, outcome="skipped", reason=f"{dest_dir / name} is an original")
            continue
        yield FixTask(
            item=video_at(address, record.path, corpus.storage.file_at),
            record=record,
            dest_dir=str(dest_dir),
            output_name=name,
            request=own,
            reliance=reliance_of(record),
            abandoned=tuple(abandoned.get(receipt_path(dest_dir, record.path).stem, ())),
        )


def in_archive_order(tasks: Iterable[FixTask], corpus: Corpus) -> Iterator[FixTask]:
    """Yield the tasks so that each archive's members come as they are stored, and need only one pass."""

    for base, of_file in itertools.groupby(tasks, key=lambda task: task.item.address.base):
        some, listing = list(of_file), None
        with contextlib.suppress(OSError):
            listing = corpus.listings.known(corpus.storage.file_at(base)) if len(some) > 1 else None
        positions = {name: position for position, name in enumerate(listing.names if listing else ())}
        yield from sorted(some, key=lambda task: positions.get(task.item.address.member or "", 0))


def output_name(address: Address, runs: MergedRuns) -> str:
    """Return where a video's output goes, relative to the destination.

    An MP4 keeps its name, and any other gains `.mp4`. Where two could meet, a digest parts them.
    """
    path = address.key_under(runs.root)
    if address.member is not None or is_url(path):  # whose own name is not the user's, and may be anything
        folder = re.sub(r"[^\w.-]+", "_", os.path.basename(address.base))[:80].lstrip(".")
        return f"{folder}.fixed/{xxhash.xxh3_64_hexdigest(os.fsencode(path))}.mp4"
    *folders, name = (
        "_" if part in ("..", "/", RECEIPTS_DIR) else part for part in PurePosixPath(path).parts
    )
    plain = "/".join([*folders, name if name.endswith(".mp4") else f"{name}.mp4"])
    is_free = plain == path or (plain == f"{path}.mp4" and not runs.has(Address.of_key(runs.root, plain)))
    if is_free and len(os.fsencode(name)) <= _MAX_NAME_BYTES:
        return plain
    return "/".join([*folders, f"{name[:40]}.{xxhash.xxh3_64_hexdigest(os.fsencode(path))}.mp4"])
