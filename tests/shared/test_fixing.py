"""The shared videos that have lost no frames are mended for all four loaders."""

import json
import shutil

import av
import pytest
from shared.chosen import FOR_FIXING
from shared.shared_runs import LOADERS, SETS, TAKES_ALL, run_of, videos_of
from support import SHARED, barcodes, check, vidcheck

from vidcheck.results.aspects import GUARDED

pytestmark = pytest.mark.shared

# With the reason that `fix` must give.
UNMENDABLE = {"h264_one_frame.mp4": "loader's own", "-video-with-dash-.mp4": "NVDEC does not decode 2x2"}
# What the loaders, or the forecast of DALI's GPU reader, leave no way to keep.
FORCED_LOSSES = {
    "bear-vp9-odd-dimensions.webm": {"odd-size"},
    "h264_two_video_streams.mp4": {"video-streams"},
    "transparent.webm": {"alpha"},
}


@pytest.mark.xdist_group("observed")
@pytest.mark.parametrize("name", SETS)
def test_all_are_mended(name, tmp_path):
    assert UNMENDABLE.keys() <= FOR_FIXING.keys()
    run, records = run_of(name, LOADERS)
    if not TAKES_ALL:  # a copy of the run, with only the chosen videos
        records = {video.name: records[video.name] for video in videos_of(name, FOR_FIXING)}
        run = shutil.copytree(run, tmp_path / "run")
        (stored,) = (run / "records").iterdir()
        stored.write_text("".join(f"{json.dumps(record)}\n" for record in records.values()))
    flags = ["--allow-loss", ",".join(GUARDED), "--format", "jsonl"]
    repairs = vidcheck("fix", run, "--dest", tmp_path / "fixed", *flags).records
    for path, record in records.items():
        repair, fails = repairs[path], any(entry["outcome"] != "agrees" for entry in record["loaders"])
        if path in UNMENDABLE:
            assert UNMENDABLE[path] in repair["reason"]
        elif repair["outcome"] == "frames-gone":
            assert not record["frames"] or any(word in path for word in ("truncated", "dropped", "zeroed"))
        elif fails:
            assert repair["fixed"], repair
            assert (path, GUARDED.intersection(repair["changed"])) == (path, FORCED_LOSSES.get(path, set()))
        if repair["fixed"] and name == "fault-videos" and "tiny_motion" not in path:
            assert barcodes(repair["output"]) == barcodes(SHARED / name / path)


def test_the_hard_cases_are_mended_and_keep_their_time(tmp_path):
    cases = [*(SHARED / "cases/loaders").iterdir(), SHARED / "cases/fixing/dropped_frames.avi"]
    check(*cases, "--timeout", 10, "--out", tmp_path / "run", loaders=["decord", "opencv", "pyav"])
    repairs = vidcheck("fix", tmp_path / "run", "--dest", tmp_path / "fixed", "--format", "jsonl").records
    assert {repair["outcome"] for repair in repairs.values()} <= {"fixed", "not-needed"}
    assert repairs["loaders/anim.gif"]["fixed"]
    assert repairs["loaders/many_audio_packets.mkv"]["lossless"]
    with av.open(repairs["loaders/vp8_altref.webm"]["output"]) as container:
        assert container.streams.video[0].average_rate == 12
    with av.open(repairs["fixing/dropped_frames.avi"]["output"]) as container:
        stream = container.streams.video[0]
        assert stream.duration * stream.time_base == pytest.approx(4, abs=0.05)
