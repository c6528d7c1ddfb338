"""A spare core decodes ahead, and changes no finding."""

import itertools
import threading

import pytest
from in_process import check_in_process
from stand_ins import Faithful
from support import SAMPLES

from vidcheck.checks.video.read_ahead import read_ahead


def test_from_the_moment_that_a_core_is_spare_another_thread_decodes():
    frames = ((index, threading.current_thread()) for index in range(20))
    asked = itertools.count()
    indices, threads = zip(
        *read_ahead(frames, lambda: next(asked) >= 5, lambda _: None, lambda *_: None), strict=True
    )
    assert indices == tuple(range(20))
    assert [thread is threading.current_thread() for thread in threads] == [True] * 5 + [False] * 15


@pytest.mark.parametrize("name", ["h264_lost_keyframe.mp4", "h264_no_leading_keyframe.mp4"])
def test_a_damaged_video_gets_the_same_record_with_a_spare_core(name):
    alone, helped = (
        check_in_process(SAMPLES / name, Faithful, has_spare_core=spare)[0] for spare in (False, True)
    )
    assert alone.findings
    assert alone == helped
