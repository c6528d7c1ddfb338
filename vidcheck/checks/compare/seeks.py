"""Does a loader agree with itself? A picture after a seek must be the one that it gave in order."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import IO, NamedTuple

import numpy as np

from vidcheck.checks.compare import pixels, tolerances
from vidcheck.checks.compare.comparison import Comparison, InOrderVerdict
from vidcheck.checks.compare.fitting import ReferenceFrame, reference_frames
from vidcheck.checks.compare.naming import FramesByChecksum, WrongPicture
from vidcheck.checks.compare.probes import Probe
from vidcheck.media.conversion import Picture


class WrongAfterSeek(NamedTuple):
    probe: Probe
    frame_index: int
    fault: WrongPicture


@dataclass(frozen=True)
class SeekVerdict:
    frames: int = 0
    faults: Sequence[WrongAfterSeek] = ()
    # For each index, whether the latest probe of it gave the same picture as the in-order read.
    as_in_order: Mapping[int, bool] = field(default_factory=dict)
    first_unknown: tuple[int, Picture] | None = None  # of the faults that are no frame, with its index


class SeekComparison:
    """The comparison of the pictures that come after seeks with those of the in-order read.

    Checksums settle most. The rest wait in `spool`, since they can be gigabytes.
    """

    def __init__(self, comparison: Comparison, in_order: InOrderVerdict, spool: IO[bytes]) -> None:
        self._comparison, self._in_order, self._spool = comparison, in_order, spool
        compared = enumerate(in_order.delivered[: len(in_order.expected)])
        self._own_pictures = FramesByChecksum(pair for pair in compared if pair[0] not in in_order.faults)
        self._others: list[tuple[Probe, int, int]] = []  # with the index and the checksum
        self._faults: dict[tuple[int, int], WrongPicture | None] = {}  # by those two
        self._offsets: dict[int, dict[int, int]] = defaultdict(dict)  # likewise, in the spool
        self._as_in_order: dict[int, bool] = {}
        self._frames = 0

    def add(self, probe: Probe, index: int, picture: Picture, checksum: int) -> None:
        read = self._in_order
        if index >= len(read.expected):
            return  # the count is already a finding, and there is nothing to compare with
        self._frames += 1
        self._as_in_order[index] = index < len(read.delivered) and checksum == read.delivered[index]
        if self._as_in_order[index] or (checksum == read.expected[index] and not self._has_own(index)):
            return  # right, or wrong in a way that the in-order read has reported
        self._others.append((probe, index, checksum))
        if (index, checksum) in self._faults:
            return
        returned = self._own_pictures.nearest(checksum, index) if self._has_own(index) else None
        self._faults[index, checksum] = None if returned is None else WrongPicture(returned)
        if returned is None or not self._offsets:  # the first is kept in any case, to be shown
            self._offsets[index][checksum] = self._spool.tell()
            np.save(self._spool, picture)

    def verdict(self, probes: Sequence[Probe], read_again: Callable[[int], Iterator[Picture]]) -> SeekVerdict:
        """Judge the pictures that wait in the spool, and return all faults in the order of the probes.

        `read_again` gives so many of the loader's pictures in order, or fewer if it fails.
        """
        read, frames = self._in_order, max(self._offsets, default=-1) + 1
        # Where the loader's picture was the reference's to the bit, it need not be asked for again.
        inexact = [index + 1 for index in self._offsets if self._has_own(index) and index in read.errors]
        own_pictures = itertools.chain(read_again(max(inexact)) if inexact else (), itertools.repeat(None))
        for index, frame, own in zip(
            range(frames), reference_frames(self._comparison.video), own_pictures, strict=False
        ):
            for checksum, offset in self._offsets.get(index, {}).items():
                self._spool.seek(offset)
                self._faults[index, checksum] = self._judge_picture(
                    index, checksum, np.load(self._spool), frame, own
                )
        for _ in itertools.takewhile(lambda own: own is not None, own_pictures):
            pass  # to the end of the request
        found = [
            WrongAfterSeek(probe, index, fault)
            for probe, index, checksum in self._others
            if (fault := self._faults[index, checksum])
        ]
        places = {probe: place for place, probe in reversed(list(enumerate(probes)))}
        found.sort(key=lambda entry: (places[entry.probe], entry.frame_index))
        return SeekVerdict(self._frames, found, self._as_in_order, self._find_first_unknown(found))

    def fault_of(self, index: int, checksum: int) -> WrongPicture | None:
        """Return the fault of a picture that was added, once `verdict` has been asked."""
        return self._faults.get((index, checksum))

    def _find_first_unknown(self, found: Sequence[WrongAfterSeek]) -> tuple[int, Picture] | None:
        for _, index, fault in found:
            for checksum, offset in self._offsets.get(index, {}).items():
                if fault.returned_index is None and self._faults[index, checksum] is fault:
                    self._spool.seek(offset)
                    return index, np.load(self._spool)
        return None

    def _has_own(self, index: int) -> bool:
        return index < len(self._in_order.delivered) and index not in self._in_order.faults

    def _judge_picture(
        self, index: int, checksum: int, picture: Picture, frame: ReferenceFrame, own: Picture | None
    ) -> WrongPicture | None:
        comparison, read = self._comparison, self._in_order
        expected = frame.rendered_like(picture, comparison.explanation.conversion)
        if self._has_own(index) and index not in read.errors:
            own = frame.render(comparison.explanation.conversion)[0]
        fault = self._faults[index, checksum]
        if fault is None and not frame.explains(picture, comparison.explanation, comparison.codec_levels):
            fault = comparison.name(index, checksum, pixels.signature(picture))
        if fault is None and own is not None and self._has_own(index):
            levels = (comparison.usual_band or tolerances.TWO_LEVELS).between_reads
            if own.shape != picture.shape or pixels.errors(own, picture)[1] > levels:
                fault = WrongPicture(differs_from_own=True)
                if own.shape == picture.shape:
                    expected = own
        if fault is None:
            return None
        if comparison.sink:
            comparison.sink("probe", index, expected, picture, False)
        return replace(fault, psnr_db=pixels.psnr_db(pixels.errors(expected, picture)[0]))
