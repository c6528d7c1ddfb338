"""The C routines change no number, and vidcheck does without them."""

import os
import subprocess
import sys
from pathlib import Path

import av
import numpy as np
import pytest
from in_process import check_in_process
from media.native.both_paths import hold_both
from support import SAMPLES

from vidcheck.commands.doctor.facts import Machine
from vidcheck.commands.doctor.rules import judge
from vidcheck.media import conversion, native
from vidcheck.media.native.build import compile_library
from vidcheck.media.tags import PictureTags

pytestmark = pytest.mark.cc


@pytest.fixture(autouse=True)
def _forget_what_was_found():
    yield
    conversion._c_equals_swscale.cache_clear()


def test_the_install_built_routines_that_equal_their_slow_twins():
    assert native.library() is not None
    hold_both(native.library())


def test_they_touch_no_other_memory(tmp_path):
    compile_library(
        tmp_path / "checked.so",
        ["-fsanitize=address,undefined", "-fno-sanitize-recover=all", "-Wall", "-Wextra", "-Werror"],
    )
    runtime = subprocess.check_output(["cc", "-print-file-name=libasan.so"], text=True).strip()
    env = {**os.environ, "LD_PRELOAD": runtime, "ASAN_OPTIONS": "detect_leaks=0"}
    script = Path(__file__).with_name("both_paths.py")
    done = subprocess.run(
        [sys.executable, script, tmp_path / "checked.so"], env=env, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr


class RoundsUpAndSpoilsOneValue:
    def __init__(self, path):
        way = conversion.Conversion(conversion.DALI_UPSAMPLING)
        with av.open(path) as container:
            frames = [
                conversion._run_swscale(frame, PictureTags(), way) for frame in container.decode(video=0)
            ]
        self.frames = np.array(frames) | 1
        if "known_clips" not in path:
            self.frames[40, -1, -1, 2] ^= 8

    def __len__(self):
        return len(self.frames)

    def __iter__(self):
        return iter(self.frames)

    def read(self, indices):
        return self.frames[list(indices)]


def test_a_record_is_the_same_without_them(monkeypatch):
    fast, _ = check_in_process(SAMPLES / "h264_clean.mp4", RoundsUpAndSpoilsOneValue)
    monkeypatch.setattr(native, "library", lambda: None)
    slow, _ = check_in_process(SAMPLES / "h264_clean.mp4", RoundsUpAndSpoilsOneValue)
    assert fast == slow
    assert [(one.code, one.index) for one in fast.findings if one.severity == "error"] == [
        ("pixels-diverge", 40)
    ]


def test_a_swscale_that_rounds_otherwise_is_not_replaced(monkeypatch):
    run_swscale = conversion._run_swscale
    monkeypatch.setattr(conversion, "_run_swscale", lambda *arguments: run_swscale(*arguments) ^ 1)
    conversion._c_equals_swscale.cache_clear()
    way = conversion.Conversion(conversion.DALI_UPSAMPLING)
    assert conversion._convert_in_c(av.VideoFrame(32, 32, "yuv420p"), PictureTags(), way) is None


@pytest.mark.parametrize("has_fast_path", [True, False])
def test_doctor_says_when_they_are_missing(has_fast_path):
    topics = {record.path for record in judge(Machine(has_fast_path=has_fast_path))}
    assert ("vidcheck" in topics) != has_fast_path
