"""One video index by index, for `vidcheck inspect`."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from vidcheck.checks.compare.comparison import PictureSink
from vidcheck.checks.compare.naming import WrongPicture
from vidcheck.checks.compare.pixels import psnr_db
from vidcheck.checks.video.check import check_video
from vidcheck.checks.video.evidence import difference_picture
from vidcheck.checks.video.loader_run import LoaderRun
from vidcheck.loaders.context import CheckContext
from vidcheck.loaders.facts import LoaderFacts
from vidcheck.media.conversion import Picture
from vidcheck.media.images import encode_image
from vidcheck.results.records import Record
from vidcheck.sources.items import Item


class InspectedIndex(NamedTuple):
    frame_index: int
    pts: int | None
    is_keyframe: bool
    is_non_idr: bool
    expected: int | None  # checksums
    delivered: int | None
    psnr_db: float | None
    in_order: str | None  # what came back
    after_seek: str | None
    is_faulty: bool


class Inspection(NamedTuple):
    record: Record
    tables: dict[str, list[InspectedIndex]]  # by loader


def inspect_video(context: CheckContext, item: Item, dump_dir: str | None) -> Inspection:
    def new_sink(loader: LoaderFacts) -> PictureSink | None:
        return _Dump(Path(dump_dir, re.sub(r"[^\w@.-]+", "_", loader.info.id))) if dump_dir else None

    record, runs = check_video(context, item, new_sink=new_sink)
    return Inspection(record, {run.loader.info.id: list(_indices(run)) for run in runs if run.opened})


class _Dump:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def __call__(self, stage: str, index: int, expected: Picture, returned: Picture, is_right: bool) -> None:
        pictures = {"returned": returned}
        if not np.array_equal(expected, returned):
            pictures |= {"expected": expected, "difference": difference_picture(expected, returned)}
        self._folder.mkdir(parents=True, exist_ok=True)
        for kind, picture in pictures.items():
            (self._folder / f"{index:06}-{stage}-{kind}.png").write_bytes(encode_image(picture, "png"))


def _non_idr_keyframes(run: LoaderRun) -> set[int]:
    """Return the indices of the keyframes that are not IDR frames."""
    # Keyframes come in one order, whether by packet or by picture. Hidden ones are at the start.
    keyframe_packets = [packet for packet in run.scan.packets if packet.is_keyframe]
    by_pts = {packet.pts: packet for packet in keyframe_packets if packet.pts is not None}
    paired = zip(run.reference.keyframe_indices[::-1], keyframe_packets[::-1], strict=False)
    return {
        index
        for index, packet in paired
        if by_pts.get(run.reference.timestamps[index] or 0, packet).is_non_idr_keyframe
    }


def _indices(run: LoaderRun) -> Iterator[InspectedIndex]:
    read, keyframes, non_idr = run.in_order, set(run.reference.keyframe_indices), _non_idr_keyframes(run)
    in_order = {index: f"frame {index}" for index in read.compared}
    in_order |= dict.fromkeys(read.unconfirmed, "unclear")
    in_order |= {index: _what_came(fault) for index, fault in read.faults.items()}
    in_order |= {index: _what_came(WrongPicture(returned)) for index, returned in read.extra_frames.items()}
    after_seek = {
        index: in_order[index] if as_in_order else f"frame {index}"
        for index, as_in_order in run.after_seeks.as_in_order.items()
    }
    after_seek |= {found.frame_index: _what_came(found.fault) for found in run.after_seeks.faults}
    faulty = {*read.faults, *read.unconfirmed, *(found.frame_index for found in run.after_seeks.faults)}
    for index in range(max(len(read.expected), len(read.delivered))):
        exists = index < len(read.expected)
        yield InspectedIndex(
            index,
            run.reference.timestamps[index] if exists else None,
            index in keyframes,
            index in non_idr,
            read.expected[index] if exists and (read.sampled is None or index in in_order) else None,
            read.delivered[index] if index in in_order else None,
            psnr_db(read.errors[index]) if index in read.errors else None,
            in_order.get(index),
            after_seek.get(index),
            is_faulty=index in faulty or not exists or index >= len(read.delivered),
        )


def _what_came(fault: WrongPicture) -> str:
    if fault.returned_index is not None:
        return f"frame {fault.returned_index}"
    if fault.is_black:
        return "black"
    return "below --min-psnr" if fault.below_floor else "no frame of the video"
