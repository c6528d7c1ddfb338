"""Where a first run leaves open what is to blame, a second one settles it."""

import av
import pytest
from make_samples import encode, numbered, remux
from support import SAMPLES, check, codes, finding, result, stand_in

import vidcheck

pytestmark = pytest.mark.slow

CLEAN = SAMPLES / "h264_clean.mp4"

# Python imports this into every process. It makes the reference decoder fail at one frame.
SPOILED_REFERENCE = """
import os, signal, sys, time
if "worker_main" in " ".join(sys.orig_argv):
    from vidcheck.media import reference
    real = reference._track_frame_numbers
    def follows_gap(numbers, packet):
        if packet.pts == 24 * 512 and "known_clips" not in packet.stream.container.name:
            {fault}
        return real(numbers, packet)
    reference._track_frame_numbers = follows_gap
"""
# DALI's reader, but for an error in the padded last clip.
FAILS_IN_PADDING = """
import os, sys
if "vidcheck_child" in " ".join(sys.orig_argv):
    from nvidia.dali import fn
    real = fn.experimental.readers.video
    def video(**arguments):
        if "pad_mode" in arguments and "known_clips" not in os.readlink(arguments["filenames"][0]):
            raise RuntimeError("no frame to pad with")
        return real(**arguments)
    fn.experimental.readers.video = video
"""


def on_every_start(script, folder):
    (folder / "sitecustomize.py").write_text(script)
    return {"PYTHONPATH": str(folder)}


@pytest.mark.parametrize(
    ("fault", "code"),
    [("os.kill(os.getpid(), signal.SIGSEGV)", "crash"), ("time.sleep(1000)", "hang")],
)
def test_the_reference_decoder_itself_fails(fault, code, tmp_path, monkeypatch):
    monkeypatch.setattr("vidcheck.run.worker._MIN_SILENCE_SECONDS", 3)
    monkeypatch.setenv(*on_every_start(SPOILED_REFERENCE.format(fault=fault), tmp_path).popitem())
    videos = [CLEAN, SAMPLES / "vp9_clean.mp4"]
    spoiled, after = vidcheck.check(videos, loaders="pyav", timeout=3, jobs=1)
    (found,) = spoiled.findings
    assert (found.code, found.stage, found.repeats, found.loader) == (code, "reference", True, None)
    assert (20 <= found.index <= 24, after.status) == (True, "ok")


def stalls_once(then, tmp_path):
    env = {"STALL_MARKER": str(tmp_path / "stalled")}
    return check(
        CLEAN, "--timeout", 2, "--loader-option", f"then={then}", loaders=[stand_in("StallsOnce")], env=env
    ).record


def test_a_stall_that_does_not_repeat_is_slow(tmp_path):
    record = stalls_once("finishes", tmp_path)
    found = finding(record, "slow")
    assert (found["severity"], found["stage"], found["index"]) == ("warning", "order", 30)
    assert result(record, "StallsOnce")["outcome"] == "agrees"


def test_a_hang_whose_retry_crashes_is_not_called_finished(tmp_path):
    record = stalls_once("crashes", tmp_path)
    assert (codes(record), finding(record, "crash")["repeats"]) == ({"crash"}, False)


def test_a_failure_that_only_padding_brings_is_a_warning(tmp_path):
    video = encode(tmp_path / "short.mp4", numbered(40))
    record = check(
        video, "--device", "cpu", loaders=["dali"], env=on_every_start(FAILS_IN_PADDING, tmp_path)
    ).record
    found = finding(record, "loader-error")
    assert (found["severity"], "only with pad_mode='constant'" in found["message"]) == ("warning", True)
    assert (result(record, "dali-experimental")["frames_decoded"], record["status"]) == (32, "warning")


def test_a_loader_that_takes_another_stream_is_judged_against_that(tmp_path):
    parts = [encode(tmp_path / "preview.mp4", numbered(24, 160, 112)), CLEAN]
    with av.open(str(tmp_path / "two.mkv"), "w") as output:
        sources = [av.open(str(part)) for part in parts]
        streams = [output.add_stream_from_template(source.streams.video[0]) for source in sources]
        streams[1].disposition = av.stream.Disposition.default
        for source, stream in zip(sources, streams, strict=True):
            for packet in filter(lambda packet: packet.size, source.demux(video=0)):
                packet.stream = stream
                output.mux(packet)
    record = check(tmp_path / "two.mkv", loaders=[stand_in("Faithful"), "pyav"]).record
    assert "reads stream #0, and FFmpeg prefers #1" in finding(record, "other-stream", "Faithful")["message"]
    assert [(entry["outcome"], entry["frames_identical"]) for entry in record["loaders"]] == [
        ("agrees", 24),
        ("agrees", 72),
    ]


def test_a_change_of_size_is_noted_where_it_happens(tmp_path):
    small = encode(tmp_path / "small.h264", numbered(24, 160, 112))
    large = remux(CLEAN, tmp_path / "large.h264")
    (tmp_path / "both.h264").write_bytes(small.read_bytes() + large.read_bytes())
    record = check(tmp_path / "both.h264", loaders=[stand_in("Faithful")]).record
    found = finding(record, "size-change")
    assert (found["index"], "from 160x112 to 256x144" in found["message"]) == (24, True)
    assert result(record, "Faithful")["frames_identical"] == 96


def test_full_range_taken_for_limited_is_named(tmp_path):
    video = encode(tmp_path / "full.webm", numbered(24), "vp9", full_range=True)
    record = check(video, "--device", "cpu", loaders=["dali", "pyav"]).record
    assert "takes full range for limited" in finding(record, "wrong-range", "dali-experimental")["message"]
    assert [(entry["outcome"], entry["frames_identical"]) for entry in record["loaders"]] == [
        ("agrees", 24)
    ] * 2


def test_a_hang_costs_two_stalls_and_hides_no_other_fault(tmp_path):
    env = {"TRIES": str(tmp_path / "tries")}
    record = check(CLEAN, "--timeout", 2, loaders=[stand_in("HangsAtTheEndAndShifts")], env=env).record
    assert (codes(record), (tmp_path / "tries").read_text()) == ({"hang", "wrong-frame"}, "stall\n" * 2)
    # The deadline is the timeout and a multiple of the reference's own time, which grows on a busy machine.
    assert finding(record, "hang")["message"].endswith(" s; again in a fresh process")


def test_a_call_that_needs_less_than_two_timeouts_is_no_hang():
    record = check(CLEAN, "--timeout", 2, loaders=[stand_in("Pauses")]).record
    assert (record["status"], codes(record)) == ("ok", {"slow"})


@pytest.mark.parametrize(("times", "status", "messages"), [(1, "ok", 0), (2, "unchecked", 1)])
def test_a_full_gpu_is_waited_for_and_never_blamed_on_the_video(times, status, messages, tmp_path):
    env, loaders = {"TRIES": str(tmp_path / "tries")}, [stand_in("FindsTheGpuFull")]
    record = check(CLEAN, "--loader-option", f"times={times}", loaders=loaders, env=env).record
    assert (record["status"], (tmp_path / "tries").read_text()) == (status, "x" * times)
    assert ["fewer --jobs" in found["message"] for found in record["findings"]] == [True] * messages
