"""Which frames a job's calls ask for."""

import numpy as np
import pytest

from vidcheck.checks.watched.calls import Call, Opening, Session
from vidcheck.child.watching.values import checksum


@pytest.mark.parametrize(
    ("calls", "indices", "seeks"),
    [
        ([("next",), ("skip_frames", 2), ("next",)], [0, 3], False),
        ([("grab",), ("grab",), ("retrieve",), ("read",)], [0, 1, 1, 2], False),
        ([("set", 1, 0.0), ("set", 38, 2), ("read",)], [0], False),
        ([("set", 1, 7.0), ("read",), ("read",)], [7, 8], True),
        ([("set", 16, 0), ("set", 1, 7), ("read",)], [None], True),  # no longer RGB
        ([("seek", 7), ("next",), ("seek_accurate", 7), ("next",)], [None, 7], True),
        ([("get_batch", [0, 1]), ("next",)], [0, 1, 2], False),
        ([("get_batch", [5, -1]), ("next",)], [5, 9, None], True),
        (
            [("__getitem__", {"slice": [None, None, 4]}), ("get_frames_in_range", 7, 99)],
            [0, 4, 8, 7, 8, 9],
            True,
        ),
    ],
)
def test_the_position_is_followed(calls, indices, seeks):
    made = [Call(method="open", value=10), *(Call(method=name, arguments=values) for name, *values in calls)]
    steps = list(Session(Opening(library="", python=""), made).steps())
    assert [one and one.frames_on for step in steps for one in step.asked] == indices
    assert any(step.seeks for step in steps) == seeks


@pytest.mark.parametrize("width", [64, 340, 1024])
def test_the_checksum_sees_one_level_and_any_move(width):
    picture = np.zeros((64, width, 3), np.uint8)
    picture[8:12, 8:12] = 200
    moved = [np.roll(picture, shift, axis) for axis in (0, 1) for shift in range(1, 50)]
    assert len({checksum(one) for one in (picture, picture + (picture > 0), *moved)}) == 100
