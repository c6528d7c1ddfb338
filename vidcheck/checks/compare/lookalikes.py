"""Find the pictures that lie within the band of their own frame, and yet are another frame to the bit."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

from vidcheck.checks.compare import pixels, tolerances
from vidcheck.checks.compare.naming import FramesByChecksum
from vidcheck.media.conversion import Picture

_MAX_CLOSE_LOOKS = 32  # each may hold a picture in memory until the decode reaches its partner


def equal_frames(expected: Sequence[int], delivered: Sequence[int], indices: Iterable[int]) -> dict[int, int]:
    """Return, for each of these indices whose picture is a frame of the reference to the bit, that frame."""
    frames = FramesByChecksum(enumerate(expected))
    return {i: other for i in indices if (other := frames.nearest(delivered[i], i)) is not None}


def find_lookalikes(
    expected: Sequence[int],
    delivered: Sequence[int],
    errors: Mapping[int, float],
    expected_pictures: Callable[[], Iterator[Picture]],
) -> dict[int, int]:
    """Return, for each index at which a loader that rounds delivered another frame, that frame.

    `expected` and `delivered` are checksums. `errors` has the mean squared error of each picture that lies
    within the band and is not exact. Only the suspects with the largest errors are examined.
    """
    suspects = {
        **_repeated_pictures(expected, delivered, errors),
        **equal_frames(expected, delivered, errors),
    }
    worst = sorted(suspects, key=errors.__getitem__, reverse=True)[:_MAX_CLOSE_LOOKS]
    if not worst:
        return {}
    return _beyond_rounding({index: suspects[index] for index in worst}, expected_pictures())


def _repeated_pictures(
    expected: Sequence[int], delivered: Sequence[int], errors: Mapping[int, float]
) -> dict[int, int]:
    """Return, for each picture that also came for a different frame which it fits better, that frame."""
    best_fits: dict[int, int] = {}  # by checksum
    for index in sorted(errors, key=errors.__getitem__):
        best_fits.setdefault(delivered[index], index)
    fits = {index: best_fits[delivered[index]] for index in errors}
    return {index: other for index, other in fits.items() if expected[index] != expected[other]}


def _beyond_rounding(suspects: Mapping[int, int], pictures: Iterator[Picture]) -> dict[int, int]:
    """Return those pairs of frames that no rounding could make into one picture."""
    held: dict[int, Picture] = {}
    confirmed = {}
    earlier_of_pairs = {min(pair) for pair in suspects.items()}
    last = max(max(pair) for pair in suspects.items())
    for position, picture in zip(range(last + 1), pictures, strict=False):
        if position in earlier_of_pairs:
            held[position] = picture
        for index, other in suspects.items():
            if max(index, other) == position and _are_apart(held[min(index, other)], picture):
                confirmed[index] = other
    return confirmed


def _are_apart(first: Picture, second: Picture) -> bool:
    """Return whether two frames differ by more levels, or in more colours, than rounding could."""
    if first.shape != second.shape or pixels.errors(first, second)[1] > 2 * tolerances.OTHER_PATH.reach:
        return True
    changed = first[(first != second).any(axis=2)]
    return pixels.count_colours(changed) >= tolerances.COINCIDENT_COLOURS
