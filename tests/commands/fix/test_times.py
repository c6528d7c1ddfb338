"""Measured on the output of `fix`: a flash and a beep stay together, or the drift is stated."""

import subprocess

import av
import pytest
from support import check, vidcheck

from vidcheck.system.ffmpeg import has_fps_mode

pytestmark = [pytest.mark.ffmpeg, pytest.mark.xdist_group("times")]

RATE = 25
# The flash and the beep both come at 2 s.
_PICTURE = f"testsrc2=s=192x144:r={RATE}:d=4,drawbox=c=white:t=fill:enable='between(t,1.99,2.2)'"
_SOUND = "aevalsrc='if(between(t,2,2.3),sin(3000*t),0)':d=4:s=48000"
_OPEN_GOP = ["-c:v", "libx264", "-x264-params", "open-gop=1:keyint=20:scenecut=0"]
_DROPS = ["-vf", "select='not(between(n,10,34))'"]
RECIPES = {
    "open.mp4": _OPEN_GOP,
    "open.mov": [*_OPEN_GOP, "-c:a", "pcm_s16le"],
    "open.mkv": [*_OPEN_GOP, "-c:a", "flac"],
    "open.ts": [*_OPEN_GOP, "-c:a", "aac"],
    "open.flv": [*_OPEN_GOP, "-c:a", "aac"],
    "program.mpg": ["-c:v", "mpeg2video", "-q:v", "3", "-bf", "2"],
    "vp8.webm": ["-c:v", "libvpx", "-c:a", "opus", "-strict", "-2"],  # not every build has libopus
    "dropped.avi": [*_DROPS, "-c:v", "mjpeg", "-c:a", "pcm_s16le"],
    "dropped.mkv": [*_DROPS, *_OPEN_GOP, "-c:a", "aac"],
}


def ffmpeg(*arguments):
    subprocess.run(["ffmpeg", "-v", "error", *arguments], check=True)


def flash_after_beep_seconds(path):
    with av.open(str(path)) as container:
        flash = next(f.time for f in container.decode(video=0) if f.to_ndarray(format="gray").mean() > 220)
    with av.open(str(path)) as container:
        as_floats = av.AudioResampler("fltp", "mono")
        for frame in container.decode(audio=0):
            for part in as_floats.resample(frame):
                if (loud := abs(part.to_ndarray()[0]) > 0.3).any():
                    return flash - frame.time - loud.argmax() / frame.sample_rate
    raise AssertionError(f"{path} has no beep")


@pytest.fixture(scope="module")
def mended(tmp_path_factory):
    """For a forecast of DALI's GPU reader, which wants a steady rate."""
    (root := tmp_path_factory.mktemp("times") / "corpus").mkdir()
    for name, arguments in RECIPES.items():
        vfr = ["-fps_mode" if has_fps_mode() else "-vsync", "vfr"]
        ffmpeg("-f", "lavfi", "-i", _PICTURE, "-f", "lavfi", "-i", _SOUND, *vfr, *arguments, root / name)
    ffmpeg("-ss", "0.5", "-i", root / "open.mp4", "-c", "copy", root / "cut.mp4")
    check(root, "--out", run := root.parent / "run", "--forecast-dali", "2.0", loaders=["decord"])
    return root, vidcheck(
        "fix", run, "--dest", root.parent / "fixed", "--uniform", "--format", "jsonl"
    ).records


@pytest.mark.parametrize("name", [*RECIPES, "cut.mp4"])
def test_a_flash_and_a_beep_stay_together(mended, name):
    root, repairs = mended
    repair = repairs[name]
    assert repair["fixed"], repair
    moved = flash_after_beep_seconds(repair["output"]) - flash_after_beep_seconds(root / name)
    assert abs(moved) <= 0.5 / RATE
    assert (repair["retimed"], repair["reindexed"]) == (False, name.startswith("dropped"))
    with av.open(repair["output"]) as container:
        stream = container.streams.video[0]
        assert stream.duration * stream.time_base == pytest.approx(3.5 if name == "cut.mp4" else 4, abs=0.05)
        assert name.startswith("dropped") or stream.average_rate == RATE
