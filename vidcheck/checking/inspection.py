"""One video index by index, for `vidcheck inspect`."""

import re
from pathlib import Path

import msgspec

from vidcheck.checking.comparison import Attempt
from vidcheck.checking.evidence import difference_picture
from vidcheck.checking.loader_session import LoaderSession
from vidcheck.checking.trial import PictureSink
from vidcheck.checking.video import VideoChecker
from vidcheck.judging.pixels import psnr_db
from vidcheck.judging.verdicts import Difference, Fault
from vidcheck.media.conversion import Picture
from vidcheck.media.images import encode_image
from vidcheck.results.inspection import Inspection, LoaderTable, Row
from vidcheck.sources.items import Item


def inspect_video(checker: VideoChecker, item: Item, dump_dir: str | None) -> Inspection:
    def new_sink(session: LoaderSession) -> PictureSink | None:
        return _Dump(Path(dump_dir, re.sub(r"[^\w@.-]+", "_", session.info.id))) if dump_dir else None

    record, attempts = checker.check(item, new_sink)
    tables = [LoaderTable(attempt.session.info.id, _rows(attempt)) for attempt in attempts]
    return Inspection(record, [table for table in tables if table.rows])


class _Dump:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def __call__(
        self, stage: str, index: int, expected: Picture, returned: Picture, difference: Difference | None
    ) -> None:
        pictures = {"returned": returned}
        if difference is not None:
            pictures |= {"expected": expected, "difference": difference_picture(expected, returned)}
        self._folder.mkdir(parents=True, exist_ok=True)
        for kind, picture in pictures.items():
            (self._folder / f"{index:06}-{stage}-{kind}.png").write_bytes(encode_image(picture, "png"))


def _rows(attempt: Attempt) -> list[Row]:
    seen, reference = attempt.seen, attempt.video.reference
    if seen is None or not seen.opened:
        return []
    read, keyframes = seen.read, set(reference.keyframe_indices)
    after_seek = {
        index: _what_came(seen.faults[index]) if as_in_order and index in seen.faults else f"frame {index}"
        for index, as_in_order in seen.probed_as_in_order.items()
    }
    after_seek |= {found.index: _what_came(found.fault) for found in seen.probe_faults}
    rows, unconfirmed = [], set(seen.unconfirmed)
    for index in range(max(len(read.expected), len(read.delivered))):
        row = Row(index=index, is_keyframe=index in keyframes, after_seek=after_seek.get(index))
        if index < len(read.expected):
            row = msgspec.structs.replace(row, pts=reference.timestamps[index], expected=read.expected[index])
        if index < len(read.delivered):
            difference = read.differences.get(index)
            fault = Fault(seen.extra_frames[index]) if index in seen.extra_frames else seen.faults.get(index)
            without_fault = "unclear" if index in unconfirmed else f"frame {index}"
            row = msgspec.structs.replace(
                row,
                delivered=read.delivered[index],
                psnr_db=psnr_db(difference.mean_squared_error) if difference else None,
                in_order=_what_came(fault) if fault else without_fault,
            )
        rows.append(row)
    return rows


def _what_came(fault: Fault) -> str:
    if fault.returned_index is not None:
        return f"frame {fault.returned_index}"
    return "black" if fault.is_black else "below --min-psnr" if fault.below_floor else "no frame of the video"
