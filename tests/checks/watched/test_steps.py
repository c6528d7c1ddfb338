"""Which frame a watched job's call asks for."""

import math

import pytest

from vidcheck.checks.watched.calls import Call, Opening, Session


@pytest.mark.parametrize(
    ("method", "arguments"), [("set", [1, math.nan]), ("set", [0, math.inf]), ("skip_frames", ["3"])]
)
def test_after_a_seek_to_no_number_the_position_is_not_known(method, arguments):
    calls = [Call(method="open", value=9), Call(method=method, arguments=arguments), Call(method="read")]
    *_, read = Session(Opening(library="opencv", python="python"), calls).steps()
    assert read.asked == [None]
