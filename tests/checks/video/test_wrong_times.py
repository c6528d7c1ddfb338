"""Loaders that sample, the times that they tell, and the warning for those that tell none."""

import json
from fractions import Fraction
from pathlib import Path

import av
import pytest
from make_samples import numbered_picture
from support import SAMPLES, check, codes, finding, findings, result

from vidcheck.checks.traits.timing import Timeline
from vidcheck.checks.video.wrong_times import warn_of_times
from vidcheck.media.scan import scan_video
from vidcheck.results.records import Sampling
from vidcheck.results.settings import Settings, settings_of
from vidcheck.sources.lists.detection import open_list
from vidcheck.sources.lists.rows import Resolver
from vidcheck.sources.lists.text import ListText

SAMPLERS = ("Truthful", "ByRate", "LateWithSix", "Short", "InMilliseconds")
# A second at 20 frames a second, and then two at 5. An MP4's header gives the mean, 10.
SLOWING_MS = [*range(0, 1000, 50), *range(1000, 3000, 200)]


def write_video(path, times_ms):
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", rate=20, width=160, height=120, options={"bf": "0"})
        stream.codec_context.time_base = Fraction(1, 1000)
        packets = []
        for index, time_ms in enumerate(times_ms):
            frame = av.VideoFrame.from_ndarray(numbered_picture(index), format="rgb24")
            frame.pts, frame.time_base = time_ms, Fraction(1, 1000)
            packets += stream.encode(frame)
        packets += stream.encode(None)
        packets[-1].duration = times_ms[-1] - times_ms[-2]
        container.mux(packets)
    return path


def message(*parts, **fields):
    return {
        "messages": [{"role": "user", "content": [{"type": "video", **part} for part in parts]}],
        **fields,
    }


@pytest.fixture(scope="module")
def records(tmp_path_factory):
    folder = tmp_path_factory.mktemp("times")
    write_video(folder / "slowing.mp4", SLOWING_MS)
    write_video(folder / "late.mp4", range(1000, 2500, 50))
    rows = [
        message({"video": "slowing.mp4", "fps": 5}),
        *(message({"video": "late.mp4", "nframes": n}) for n in (3, 6)),
    ]
    (folder / "train.jsonl").write_text("\n".join(map(json.dumps, rows)))
    adapters = [f"{Path(__file__).with_name('samplers.py')}:{name}" for name in SAMPLERS]
    return check(folder / "train.jsonl", "--jobs", 1, loaders=adapters).records


@pytest.mark.xdist_group("wrong-times")
class TestSamplers:
    def test_a_record_says_how_far_index_over_fps_is_from_the_truth(self, records):
        assert [records[name]["video"]["fps"] for name in ("slowing.mp4", "late.mp4")] == [10, 20]
        assert [records[name]["video"]["time_error_seconds"] for name in ("slowing.mp4", "late.mp4")] == [
            1,
            0,
        ]

    def test_true_times_pass_from_the_first_frame_and_on_the_files_clock(self, records):
        for name, sampler in (("slowing.mp4", "Truthful"), ("late.mp4", "Truthful"), ("late.mp4", "ByRate")):
            assert result(records[name], sampler)["outcome"] == "agrees"
            assert not findings(records[name], loader=sampler)
        assert result(records["slowing.mp4"], "Truthful")["frames_decoded"] == 15

    def test_a_wrong_time_comes_with_the_time_told_and_the_true_one(self, records):
        (found,) = findings(records["slowing.mp4"], loader="ByRate")
        assert (found["code"], found["severity"], found["cause"]) == ("wrong-time", "error", "variable-rate")
        assert (found["index"], found["details"]) == (20, {"told_seconds": 2, "true_seconds": 1})

    def test_each_sampling_of_the_rows_is_tried_and_a_frame_outside_the_sample_is_named(self, records):
        found = finding(records["late.mp4"], "wrong-frame", "LateWithSix")
        assert (found["stage"], found["index"], found["returned_index"]) == ("sample", 25, 26)

    def test_fewer_pictures_than_indices_are_an_error(self, records):
        assert (
            "names 15 frames and gives 14"
            in finding(records["slowing.mp4"], "frame-count", "Short")["message"]
        )

    def test_times_that_are_wrong_on_any_video_are_the_loaders_own_fault(self, records):
        assert "on_known_clip" in finding(records["late.mp4"], "wrong-time", "InMilliseconds")["details"]

    def test_no_warning_repeats_what_the_loaders_were_seen_to_do(self, records):
        assert codes(records["slowing.mp4"], "warning") == set()


@pytest.mark.parametrize(
    ("name", "sampling", "settings", "reason"),
    [
        ("a.mp4", Sampling(fps=2), Settings(), "a row samples it with fps=2"),
        ("a.mp4", Sampling(nframes=8), Settings(), None),
        ("a.mp4", Sampling(fps=2), settings_of(tolerance=1.01), None),
        ("a.mp4", Sampling(fps=2), settings_of(tolerance=0.99), "a row samples it with fps=2"),
        ("a.mkv", Sampling(), Settings(), "its header states 20 fps and the mean is 10.36"),
    ],
)
def test_the_warning_for_loaders_that_tell_no_times(name, sampling, settings, reason, tmp_path):
    timeline = Timeline(scan_video(str(write_video(tmp_path / name, SLOWING_MS)), lambda *_: None))
    warnings = warn_of_times(timeline, None, [], [sampling], settings)
    assert [found.message.partition(", and index")[0] for found in warnings] == ([reason] if reason else [])


def test_a_steady_video_gets_no_warning():
    timeline = Timeline(scan_video(str(SAMPLES / "h264_edit_list.mp4"), lambda *_: None))
    assert warn_of_times(timeline, None, [], [Sampling(fps=2)], Settings()) == []


@pytest.mark.parametrize(
    ("row", "expected"),
    [
        (message({"video": "a.mp4", "fps": 2.0}, {"video": "b.mp4", "nframes": 8}), [(2, None), (None, 8)]),
        (message({"video": "a.mp4", "nframes": 8}, {"video": "b.mp4"}, fps=1), [(None, 8), (1, None)]),
        (message({"video": "a.mp4", "fps": None, "nframes": None}), [(None, None)]),
        ({"video": "a.mp4", "conversations": [], "fps": "0.5"}, [(0.5, None)]),
        (message({"video": "a.mp4", "max_frames": 4, "video_end": 2.5}), [(None, None, None, 4, None, 2.5)]),
        ({"video": "a.mp4", "fps": 2}, [(2, None)]),
        ({"video": "a.mp4", "fps": 30, "num_frames": 300}, []),
        ({"video": {"path": "a.mp4", "fps": 30}}, []),
    ],
)
def test_what_a_row_says_of_sampling(row, expected, tmp_path):
    (path := tmp_path / "train.jsonl").write_text(json.dumps(row))
    (read,) = open_list(ListText(str(path), path.name), Resolver(str(tmp_path))).rows()
    assert list(read.samplings) == [
        (path, Sampling(*one)) for path, one in zip(read.paths, expected, strict=False)
    ]
