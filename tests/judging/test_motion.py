"""Pictures that are altered by far more than the video moves."""

import numpy as np
import pytest

from vidcheck.judging.loader_findings import judge_loader
from vidcheck.judging.motion import judge_motion
from vidcheck.judging.observation import Observation
from vidcheck.judging.verdicts import Difference, InOrder
from vidcheck.results.settings import LoaderInfo

FRAMES = 40


def judged(delivered_from, step_levels=1.0):
    generator = np.random.default_rng(0)
    reference = generator.uniform(40, 200, 576) + generator.normal(0, step_levels, (FRAMES, 576)).cumsum(0)
    delivered = 0.8 * delivered_from(reference) + generator.normal(0, 8, 576)
    delivered += generator.normal(0, 0.05, delivered.shape)
    differences = {i: Difference(90, 40, 9, 7, signature=row) for i, row in enumerate(delivered)}
    read = InOrder(range(FRAMES), range(100, 100 + FRAMES), differences, dict(enumerate(reference)))
    seen = Observation(read, opened=True)
    judge_motion(seen, lambda _: None)
    result, findings = judge_loader(LoaderInfo(id="a", name="a"), seen, [0], "h264", False)
    return result.outcome, {found.code: found.message for found in findings}


def late(frames, by=1):
    return frames[np.clip(np.arange(FRAMES) - by, 0, FRAMES - 1)]


@pytest.mark.parametrize("step_levels", [0, 0.1, 1, 10])
def test_right_frames_agree_however_little_they_move(step_levels):
    assert judged(lambda frames: frames, step_levels) == ("agrees", {})


@pytest.mark.parametrize("by", [-2, -1, 1, 2])
def test_a_shift_is_named(by):
    assert f"index 3 returned frame {3 - by} " in judged(lambda frames: late(frames, by))[1]["wrong-frame"]


def test_a_blend_is_named():
    found = judged(lambda frames: 0.6 * frames + 0.4 * late(frames))[1]
    assert "index 3 is mixed with frame 2" in found["pixels-diverge"]


def test_what_follows_no_nearby_frame_is_not_passed():
    outcome, found = judged(lambda frames: late(frames, 7))
    assert (outcome, list(found)) == ("unavailable", ["not-checked"])
