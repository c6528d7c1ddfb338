"""A fault that a loader also has on the known clip is the loader's, and any other is the video's."""

import pytest
from in_process import KNOWN_CLIP, check_in_process
from make_samples import encode, numbered
from stand_ins import DropsKeyframe, DropsRepeats, Faithful, OverstatesLength, ShiftsAfterSeek, SortsBatches
from support import SAMPLES, stand_in, vidcheck

from vidcheck.loaders.failures import LoaderFailedError

UNEVEN = SAMPLES / "h264_variable_rate.mp4"


class AlwaysLate(Faithful):
    def read(self, indices):
        return super().read([max(0, index - 1) for index in indices])


class RefusesToGoBack(Faithful):
    def read(self, indices):
        if list(indices) != sorted(indices):
            raise LoaderFailedError("error", f"cannot go back to {min(indices)} in {self.path}")
        return super().read(indices)


class SortsAndShifts(SortsBatches, ShiftsAfterSeek):
    """It sorts the batches of any video, and this one makes all its seeks go wrong."""


class RefusesForAnotherReason(RefusesToGoBack):
    def read(self, indices):
        if list(indices) != sorted(indices) and not self.is_known_clip:
            raise LoaderFailedError("error", "the timestamps are uneven")
        return super().read(indices)


class LateAndFurtherHere(AlwaysLate, ShiftsAfterSeek):
    """It is one frame late in any video, and two in this one."""


class SnapsToKeyframes(Faithful):
    def read(self, indices):
        return super().read([index // 24 * 24 for index in indices])


class OmitsTheLast(Faithful):
    def __iter__(self):
        return iter(self.frames[:-1])


def blame(loader, video=UNEVEN):
    record, _ = check_in_process(video, loader, known_clip=KNOWN_CLIP)
    found = {(one.is_loaders_own, one.cause) for one in record.findings if one.loader}
    return record.status, found, record.fix is not None


@pytest.mark.parametrize(
    "loader", [DropsRepeats, SortsBatches, AlwaysLate, RefusesToGoBack, DropsKeyframe, OverstatesLength]
)
def test_a_fault_on_any_video_has_no_cause_and_no_command(loader):
    assert blame(loader) == ("error", {(True, None)}, False)


@pytest.mark.parametrize(
    "loader", [ShiftsAfterSeek, SortsAndShifts, LateAndFurtherHere, RefusesForAnotherReason]
)
def test_a_fault_that_goes_beyond_the_known_clips_is_the_videos(loader):
    assert blame(loader) == ("error", {(False, "variable-rate")}, True)


@pytest.mark.parametrize(("loader", "frames"), [(SnapsToKeyframes, 10), (OmitsTheLast, 25)])
def test_it_is_the_loaders_own_where_it_shows_in_another_way(loader, frames, tmp_path):
    assert blame(loader, encode(tmp_path / "a.mp4", numbered(frames))) == ("error", {(True, None)}, False)


def test_it_is_said_once_and_fix_does_not_try(corpus, tmp_path):
    root = corpus("h264_clean.mp4", "h264_variable_rate.mp4", "vp9_clean.mp4")
    flags = ["--loader", stand_in("SortsBatches"), "--jobs", 1, "--out", tmp_path / "run"]
    outcome = vidcheck("check", root, *flags)
    assert (outcome.code, outcome.out.count("wrong-frame"), "ffmpeg" in outcome.out) == (1, 1, False)
    assert "in 3 videos, first h264_clean.mp4" in outcome.out
    (annotation,) = vidcheck("report", tmp_path / "run", "--format", "github").out.splitlines()
    assert ("wrong-frame" in annotation, "file=" in annotation) == (True, False)
    repairs = vidcheck("fix", tmp_path / "run", "--dest", tmp_path / "fixed", "--format", "jsonl").lines
    assert [(one["outcome"], "loader's own" in one["reason"]) for one in repairs] == [("failed", True)] * 3
