"""What `fix` did with one video, and the receipt that it keeps beside an output."""

import os
from pathlib import Path
from typing import Literal

import msgspec
import xxhash
from msgspec.structs import replace

from vidcheck.results.aspects import Aspect
from vidcheck.results.records import Record, is_depth_format
from vidcheck.results.run_folder import refuse_if_newer
from vidcheck.system.encoding import from_json, to_json
from vidcheck.system.files import write_atomically

FORMAT = 1
RECEIPTS_DIR = ".vidcheck"

RepairOutcome = Literal[
    "fixed",
    "salvaged",
    "failed",
    "frames-gone",
    "skipped",
    "unproved",
    "unchecked",
    "too-short",
    "not-needed",
]
# What a cure leaves as it is, where a constant rate cannot leave both.
Kept = Literal["indices", "times"]
# How receipts said, until release 0.3, that a copy has another size.
_EARLIER_WORDS = {
    "the rotation tag": Aspect.ROTATION,
    "an odd edge": Aspect.ODD_SIZE,
    "the changes of size": Aspect.SIZE_CHANGES,
}


class Repair(msgspec.Struct, frozen=True, kw_only=True):
    path: str
    outcome: RepairOutcome
    output: str | None = None
    fixed: bool = False
    lossless: bool = False
    reason: str
    codec: str | None = None
    min_psnr_db: float | None = None
    not_kept: tuple[str, ...] = ()
    # The first and last index of each stretch, as the whole video counted them.
    lost_frames: tuple[tuple[int, int], ...] = ()
    timestamps: str | None = None  # the file that holds the old ones
    drift_seconds: float | None = None  # the most that a frame moved against the audio
    retimed: bool = False  # so a range in seconds now means other frames
    source_bytes: int | None = None
    output_bytes: int | None = None
    reindexed: bool = False  # pictures were repeated or dropped, so an index now means another picture
    fps: float | None = None  # the output's, if `index / fps` was proved to be each frame's time
    old_start_seconds: float | None = None  # the first frame's time, if that has changed
    frames: int | None = None  # of the output
    changed: tuple[Aspect, ...] = ()  # what `not_kept` says, by name, apart from times and indices


class Receipt(msgspec.Struct, frozen=True, kw_only=True):
    format: int = FORMAT
    output_name: str  # relative to the folder, which may be moved
    source_digest: str
    output_digest: str
    output_bytes: int
    fingerprint: str | None  # of the run whose loaders proved it
    repair: Repair
    options: str | None = None  # those of `fix`. Without them the receipt is from before time was proved
    timestamps_digest: str | None = None
    has_same_depths: bool = False  # it was proved on its own planes
    keep: Kept = "indices"
    # What `--allow-loss` had to name. Without it the receipt is from before all streams and tags were proved.
    costs: tuple[Aspect, ...] | None = None
    has_timed_streams: bool = False  # the original has sound or subtitles

    def is_proof_for(self, record: Record) -> bool:
        """Return whether the output was made from this record's bytes, and proved as such a video must be."""
        is_depth = record.video is not None and is_depth_format(record.video.pixel_format)
        return self.source_digest == record.file.digest and (self.has_same_depths or not is_depth)


def receipt_path(dest_dir: Path, name: str) -> Path:
    return dest_dir / RECEIPTS_DIR / f"{xxhash.xxh3_128_hexdigest(os.fsencode(name))}.json"


def write_receipt(dest_dir: Path, receipt: Receipt) -> None:
    write_atomically(receipt_path(dest_dir, receipt.repair.path), to_json(receipt) + b"\n")


def read_receipt(dest_dir: Path, name: str) -> Receipt | None:
    path = receipt_path(dest_dir, name)
    try:
        receipt = from_json(path.read_bytes(), Receipt)
    except (OSError, ValueError):
        return None
    refuse_if_newer(receipt.format, FORMAT, path)
    if receipt.costs is not None:
        return receipt
    changed = [
        one
        for words, one in _EARLIER_WORDS.items()
        for text in receipt.repair.not_kept
        if text.startswith(words)
    ]
    return replace(receipt, repair=replace(receipt.repair, changed=tuple(changed)))
