"""What is concluded from two looks, from mapped libraries, from a shard's offset and from a list."""

import io
import os
import random
import tarfile
import threading
from dataclasses import replace

import pytest
from support import SAMPLES

from vidcheck.commands.stuck import deadlines, held, proc
from vidcheck.commands.stuck.activity import activity_of
from vidcheck.commands.stuck.lists import lines_naming
from vidcheck.commands.stuck.proc import OpenFile, Process, Thread, process_of
from vidcheck.commands.stuck.program import loaders_among
from vidcheck.commands.stuck.trial import hang_in
from vidcheck.results.records import Finding, Record
from vidcheck.results.settings import Settings

A, B = OpenFile("fd/3", "/a.mp4", 100), OpenFile("fd/4", "/b.mp4", 100)
SLEEPS, RUNS = Thread("python", "S"), Thread("python", "R")
DALI, LOGS = Thread("[DALI][WT]Video", "S"), replace(SLEEPS, read_bytes=50_000)


def process(threads, files):
    read_bytes = sum(thread.read_bytes for thread in threads)
    return Process(1, "python", read_bytes=read_bytes, threads=dict(enumerate(threads)), files=files)


@pytest.mark.parametrize(
    ("before", "after", "files", "state", "suspects"),
    [
        pytest.param([SLEEPS], [SLEEPS], (A, B), "waits", (B, A), id="asleep"),
        pytest.param([RUNS], [RUNS], (A,), "spins", (A,), id="spinning"),
        pytest.param([SLEEPS], [SLEEPS], (A, replace(B, offset=200)), "advances", (), id="one of many moves"),
        pytest.param(
            [RUNS], [replace(RUNS, read_bytes=50_000)], (A,), "advances", (), id="loop over one file"
        ),
        pytest.param([RUNS, SLEEPS], [RUNS, LOGS], (A,), "spins", (A,), id="spinning beside a logger"),
        pytest.param([DALI, SLEEPS], [DALI, LOGS], (A,), "waits", (A,), id="DALI beside a logger"),
        pytest.param([DALI], [replace(DALI, read_bytes=50_000)], (A,), "advances", (), id="DALI loops"),
        pytest.param([RUNS], [Thread("python", "T")], (A,), "stopped", (), id="stopped"),
        pytest.param([Thread("", "D")], [Thread("", "D")], (A,), "waits-for-device", (A,), id="state D"),
    ],
)
def test_what_a_process_did(before, after, files, state, suspects):
    activity = activity_of(process(before, (A, B)), process(after, files), files)
    assert (activity.state, activity.suspects) == (state, suspects)


def test_a_process_that_began_between_the_looks_is_no_suspect():
    now = process([RUNS], (A,))
    assert activity_of(None, now, [A]).suspects == ()
    assert activity_of(replace(now, start_ticks=7), now, [A]).suspects == ()


def test_a_thread_stands_for_its_process():
    assert deadlines.with_deadline(lambda: process_of(threading.get_native_id()), 90) == os.getpid()


def test_loaders_are_known_by_their_libraries_and_dali_by_its_threads():
    names = ["decord/libdecord.so", "cv2/cv2.abi3.so", "nvidia/dali/libdali.so", "numpy/core/umath.so"]
    mapped = [f"/home/av/env/lib/python3.11/site-packages/{name}" for name in names]
    assert list(loaders_among(mapped, ["python"])) == ["decord", "opencv"]
    assert list(loaders_among(mapped[2:], ["[DALI] Executor"])) == ["dali-experimental"]
    assert list(loaders_among(mapped[2:], ["[DALI] Executor", DALI.name])) == ["dali-reader"]


def test_only_a_hang_explains_a_hang_and_an_ignored_one_does():
    other = Finding(code="wrong-frame", severity="error")
    ignored = Finding(code="hang", severity="note", ignored="error")
    settings = Settings(loaders=("decord",))
    assert hang_in(Record(path="a", status="error", findings=(other,)), settings) is None
    assert hang_in(Record(path="a", status="error", findings=(other, ignored)), settings) == ignored


@pytest.mark.parametrize(
    ("waits_in", "is_outside"), [("hrtimer_nanosleep", True), ("futex_wait_queue", False), ("", False)]
)
def test_a_process_that_sleeps_on_no_lock_is_not_in_its_loader(waits_in, is_outside):
    asleep = process([SLEEPS, replace(SLEEPS, waits_in=waits_in)], (A,))  # thread 1 is the main one
    assert activity_of(asleep, asleep, [A]).is_outside_loader == is_outside


def test_a_forecast_counts_only_for_the_reader_that_it_is_about():
    predicted = Finding(code="hang", severity="warning", basis="predicted", loader="dali-reader")
    record = Record(path="a", status="warning", findings=(predicted,))
    assert hang_in(record, Settings(loaders=("dali@/env/bin/python",))) == predicted
    assert hang_in(record, Settings(loaders=("dali-experimental", "decord"))) is None


@pytest.mark.parametrize("ending", ["tar", "tar.gz"])
def test_the_member_at_an_offset_comes_first_and_then_those_before_it(tmp_path, ending):
    shard, size = tmp_path / f"shard.{ending}", 300_000
    with tarfile.open(shard, "w:gz" if "gz" in ending else "w") as archive:
        for number in range(8):
            header = tarfile.TarInfo(f"{number}.mp4")
            header.size = size
            archive.addfile(header, io.BytesIO(random.Random(number).randbytes(size)))
    names = held.members_near(str(shard), int(5.6 * size))
    assert names[:3] == ["5.mp4", "4.mp4", "3.mp4"]
    assert not {"0.mp4", "7.mp4"} & set(names)


def test_dead_storage_is_asked_once_and_not_waited_for(monkeypatch, tmp_path):
    never = threading.Event()
    monkeypatch.setattr(deadlines, "ANSWER_SECONDS", 0.01)
    monkeypatch.setattr(held, "_read_start", lambda _: never.wait())
    storage = held.Storage(str(tmp_path))
    try:
        assert (storage.reach(A), storage.reach(B)) == (None, None)
    finally:
        never.set()
    assert list(storage.silent.values()) == [A]


def test_a_replaced_video_is_reached_through_its_descriptor(corpus, tmp_path):
    path = corpus("h264_clean.mp4") / "h264_clean.mp4"
    with open(path, "rb") as file:
        path.unlink()
        path.write_bytes(b"another")
        alias = held.Storage(str(tmp_path)).reach(OpenFile(f"/proc/self/fd/{file.fileno()}", str(path), 0))
        with open(alias, "rb") as reached:
            assert reached.read() == (SAMPLES / path.name).read_bytes()
        assert file.tell() == 0


def test_the_lines_that_name_a_video(tmp_path):
    listed = tmp_path / "train.csv"
    listed.write_text('b/a 1.mp4 0\na/a 1.mp4 0\n# a/a 1.mp4\na/a 1.mp4.bak\n7,"a/a 1.mp4"\r\n')
    assert lines_naming(f"{tmp_path}/a/a 1.mp4", str(listed), [str(tmp_path)]) == (2, 5)
    (tmp_path / "a").mkdir()
    (tmp_path / "a/a 1.mp4").symlink_to(tmp_path / "blob")
    assert lines_naming(f"{tmp_path}/blob", str(listed), [str(tmp_path)]) == (2, 5)
    assert lines_naming("/some/root/b/a 1.mp4", str(listed), [str(tmp_path)]) == (1,)


def test_a_descriptor_without_a_position_is_still_seen(tmp_path):
    (tmp_path / "fd").mkdir()
    (tmp_path / "fdinfo").mkdir()
    (tmp_path / "fd/3").symlink_to("/data/a.mp4")
    (tmp_path / "fdinfo/3").write_text("flags:\t0100000\n")
    assert proc._read_descriptor(str(tmp_path), "3").path == "/data/a.mp4"
