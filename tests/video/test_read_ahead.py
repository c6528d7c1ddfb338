"""A spare core changes no finding."""

import pytest
from support import SAMPLES, check


@pytest.mark.parametrize("name", ["h264_corrupt.mp4", "h264_lost_keyframe.mp4"])
def test_one_video_gets_the_same_record_with_two_jobs_as_with_one(name):
    one, two = (check(SAMPLES / name, "--jobs", jobs, loaders=["pyav"]).record for jobs in (1, 2))
    assert one["status"] == "error"
    assert {**one, "checked_at_ns": 0} == {**two, "checked_at_ns": 0}
