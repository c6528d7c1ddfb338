"""The real transformers and qwen-vl-utils, in an environment of their own, beside a plain script."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest
from shared.chosen import FOR_SAMPLERS
from shared.shared_runs import SETS, TAKES_ALL, videos_of
from support import ROOT, SHARED, check, finding, vidcheck

pytestmark = pytest.mark.video_language

PYTHON = ROOT / ".tools/video-language/bin/python"
# vidcheck follows a loader to the stream that it reads, and warns. The plain script does not.
READS_ANOTHER_STREAM = {("transformers", "pyav"): {"nasa_13013.mp4"}}
WAYS = [("transformers", "torchcodec"), ("qwen-vl", "torchcodec")]
if TAKES_ALL:
    WAYS += [("transformers", backend) for backend in ("pyav", "decord", "opencv")]
    WAYS += [("qwen-vl", "decord")]


def plain_faults(library, backend, videos):
    script = Path(__file__).with_name("plain_script.py")
    env = {**os.environ, "HF_HUB_OFFLINE": "1", "OMP_NUM_THREADS": "1"}
    done = subprocess.run(
        [PYTHON, script, library, backend, *videos], env=env, capture_output=True, check=True
    )
    return {name: faults for name, faults in json.loads(done.stdout.splitlines()[-1]).items() if faults}


@pytest.mark.parametrize(("library", "backend"), WAYS)
def test_the_videos_that_a_plain_script_finds_are_named_and_then_mended(library, backend, tmp_path):
    (corpus := tmp_path / "corpus").mkdir()
    assert READS_ANOTHER_STREAM.get((library, backend), set()) <= FOR_SAMPLERS.keys()
    videos = [video for name in SETS for video in videos_of(name, FOR_SAMPLERS)]
    for video in [*videos, SHARED / "cases/times/screen_vfr.mp4"]:
        shutil.copy(video, corpus)
    plain = plain_faults(library, backend, sorted(corpus.iterdir()))
    rows = [{"video": name, "conversations": [], "fps": 2} for name in sorted(os.listdir(corpus))]
    (corpus / "train.json").write_text(json.dumps(rows))

    named = [] if (library, backend) == WAYS[0] else ["--loader-option", f"backend={backend}"]
    flags = [*named, "--timeout", 10, "--jobs", 1, "--out", tmp_path / "run"]
    records = check(corpus / "train.json", *flags, loaders=[f"{library}@{PYTHON}"]).records
    assert not [name for name, record in records.items() if record["status"] == "unchecked"]
    damaged = {
        name
        for name, record in records.items()
        if any(found["severity"] == "error" and found["loader"] is None for found in record["findings"])
    }
    named = {name for name, record in records.items() if record["status"] == "error"}
    assert named - damaged == plain.keys() - damaged - READS_ANOTHER_STREAM.get((library, backend), set())
    assert plain["screen_vfr.mp4"] == ["time"]
    details = finding(records["screen_vfr.mp4"], "wrong-time")["details"]
    assert details["told_seconds"] - details["true_seconds"] > 2.5

    vidcheck("fix", tmp_path / "run", "--whole", "--dest", tmp_path / "ready", "--jobs", 1)
    delivered = {row["video"] for row in json.loads((tmp_path / "ready/train.json").read_text())}
    # The libraries refuse a video that has fewer frames than its sample, and no copy has more.
    too_short = {
        name for name in named - damaged if min(records[name]["frames"], records[name]["video"]["fps"]) < 2
    }
    assert records.keys() - delivered <= damaged | too_short
    assert plain_faults(library, backend, [tmp_path / "ready" / name for name in named & delivered]) == {}


def test_qwen_gets_a_rows_own_limits_and_another_back_end_is_checked_anew(tmp_path):
    shutil.copy(SHARED / "cases/times/screen_vfr.mp4", tmp_path)
    shutil.copy(SHARED / "fault-videos/h264_clean.mp4", tmp_path)
    parts = [
        {"video": "screen_vfr.mp4", "nframes": 2, "video_end": 0.11},  # whose two times are nearly right
        {"video": "h264_clean.mp4", "nframes": 16, "video_start": 1, "video_end": 1.25},
    ]
    rows = [{"messages": [{"content": [{"type": "video", **part}]}]} for part in parts]
    (listed := tmp_path / "train.json").write_text(json.dumps(rows))
    arguments = [listed, "--jobs", 1, "--tolerance", 0.1, "--out", tmp_path / "run"]

    def check_through(backend):
        return check(*arguments, loaders=[f"qwen-vl@{PYTHON}"], env={"FORCE_QWENVL_VIDEO_READER": backend})

    records = check_through("torchcodec").records
    assert finding(records["screen_vfr.mp4"], "wrong-time")["basis"] == "predicted"
    assert (
        "nframes should in interval [2, 7]" in finding(records["h264_clean.mp4"], "loader-error")["message"]
    )
    said = check_through("decord").err
    assert ("decoded through decord 0.6" in said, "Resumed" in said) == (True, False)

    listed.write_text(json.dumps(rows[:1]))
    refused = vidcheck("fix", tmp_path / "run", "--whole", "--dest", tmp_path / "ready")
    assert (refused.code, "train.json has changed since the check" in refused.err) == (3, True)


def test_the_default_sample_is_that_of_a_real_processor():
    script = """
import itertools
from transformers import Qwen3VLVideoProcessor
from transformers.video_utils import VideoMetadata
from vidcheck.child.adapters.transformers import indices_as_processor

real = Qwen3VLVideoProcessor()
ways = [(None, None), (0.5, None), (30, None), (None, 7)]
for total, rate, (fps, count) in itertools.product([1, 3, 72, 99999], [12, 29.97], ways):
    metadata = VideoMetadata(total, rate)
    assert list(real.sample_frames(metadata, count, fps)) == list(indices_as_processor(fps, count, metadata))
"""
    subprocess.run([PYTHON, "-c", script], cwd=ROOT, check=True)
