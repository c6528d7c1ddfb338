"""Do a loader's pictures change when the video's frames do?

A resize or a tone curve can alter a picture more than a step of motion does, and so hide that it is its
neighbour. But it alters every picture alike, so the changes from picture to picture still tell.
"""

import itertools
from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from vidcheck.compare.pixels import psnr_db
from vidcheck.compare.verdicts import Fault, InOrder
from vidcheck.media.opening import ReportProgress

Changes = NDArray[np.float64]

_REACH_FRAMES = 2
_OFFSETS = sorted(range(-_REACH_FRAMES, _REACH_FRAMES + 1), key=abs)
_STRETCH_FRAMES, _MIN_STRETCH_FRAMES = 16, 4
# A smaller change in the mean of a cell can come from rounding.
_NOISE_LEVELS = 1.0
# Other frames must explain the changes this many times better than the right ones to be believed.
_CLEARLY_BETTER = 4
# A neighbour's share of the picture: from the first it is mixed in, and from the second it is the picture.
_MIN_SHARE, _WHOLE_SHARE = 0.08, 0.75
# To count as confirmed, the right frames must explain this much, and leave little more than any others do.
_MIN_EXPLAINED, _MAX_LEFT_RATIO = 0.05, 1.25


class _Stray(NamedTuple):
    """A stretch of pictures that does not follow its own frames."""

    indices: range
    how: Literal["shifted", "mixed", "unclear"]
    offset: int = 0

    def faults(self, read: InOrder) -> Iterator[tuple[int, Fault]]:
        for index in self.indices:
            other = index + self.offset
            if read.expected[index] != read.expected[other]:
                psnr = psnr_db(read.differences[index].mean_squared_error)
                is_mixed = self.how == "mixed"
                yield (
                    index,
                    Fault(mixed_with_index=other, psnr_db=psnr) if is_mixed else Fault(other, psnr_db=psnr),
                )


def judge_motion(read: InOrder, is_loose: bool, beat: ReportProgress) -> tuple[dict[int, Fault], list[int]]:
    """The faults, and what is unconfirmed. `is_loose` if the pictures could not be confirmed one by one."""
    faults: dict[int, Fault] = {}
    unconfirmed: list[int] = []
    for indices in _stretches(read):
        beat("compare", indices.start)
        stray = _follow(read, indices)
        if stray and stray.how != "unclear":
            faults.update(stray.faults(read))
        elif stray and is_loose:
            unconfirmed += indices
    return faults, unconfirmed


def _stretches(read: InOrder) -> Iterator[range]:
    """Of pictures that are not exact, with enough such on either side."""
    for _, pairs in itertools.groupby(enumerate(read.differences), lambda pair: pair[1] - pair[0]):
        run = [index for _, index in pairs]
        first, frames = run[0] + _REACH_FRAMES + 1, len(run) - 2 * (_REACH_FRAMES + 1)
        count = max(1, frames // _STRETCH_FRAMES)
        edges = (first + frames * part // count for part in range(count + 1))
        if frames >= _MIN_STRETCH_FRAMES:
            yield from itertools.starmap(range, itertools.pairwise(edges))


def _follow(read: InOrder, indices: range) -> _Stray | None:
    around = range(indices.start - 1, indices.stop + 1)
    measured = {index: read.differences[index].signature for index in around}
    if all(signature is None for signature in measured.values()):  # they differ by rounding alone
        return None
    own = _changes([read.signatures[i] if found is None else found for i, found in measured.items()])
    others = np.stack(
        [_changes([read.signatures[i + offset] for i in around]) for offset in _OFFSETS], axis=-1
    )
    if np.abs(others[..., 0]).max() < _NOISE_LEVELS:
        return None
    left = [_unexplained(own, others[..., [k]], own, others[..., [k]]) for k in range(len(_OFFSETS))]
    # Each half is held to the weights that fit the other, so that chance explains nothing.
    even, odd = (own[::2], others[::2]), (own[1::2], others[1::2])
    if _CLEARLY_BETTER * (_unexplained(*even, *odd) + _unexplained(*odd, *even)) < left[0]:
        weights = _weights(own, others)
        best = 1 + int(weights[1:].argmax())
        share = weights[best] / np.abs(weights).sum()
        if share >= _MIN_SHARE:
            return _Stray(indices, "shifted" if share >= _WHOLE_SHARE else "mixed", _OFFSETS[best])
    is_unclear = left[0] >= (1 - _MIN_EXPLAINED) * np.square(own).sum() or left[0] > _MAX_LEFT_RATIO * min(
        left
    )
    return _Stray(indices, "unclear") if is_unclear else None


def _changes(signatures: list[NDArray[np.float32]]) -> Changes:
    """Second differences, since in smooth motion each step looks like the next. A fade is taken out."""
    changes = np.diff(np.array(signatures, np.float64), 2, axis=0)
    centred: Changes = changes - changes.mean(axis=1, keepdims=True)
    return centred


def _weights(own: Changes, others: Changes) -> Changes:
    """The mix of the reference's changes, one for each offset, that comes nearest to the loader's."""
    columns = others.reshape(own.size, -1)
    weights: Changes = np.linalg.pinv(columns.T @ columns, 1e-6) @ (columns.T @ own.reshape(-1))
    return weights


def _unexplained(own: Changes, others: Changes, fitted_own: Changes, fitted_others: Changes) -> float:
    return float(np.square(own - others @ _weights(fitted_own, fitted_others)).sum())
