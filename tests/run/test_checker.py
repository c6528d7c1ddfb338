"""`vidcheck.Checker` inside another program."""

import io
import multiprocessing
import os
import pickle
import zipfile
from concurrent.futures import ThreadPoolExecutor

import pytest
from support import SAMPLES, check, needs, stand_in

import vidcheck

pytestmark = pytest.mark.slow

CLEAN, EDIT_LIST = SAMPLES / "h264_clean.mp4", SAMPLES / "h264_edit_list.mp4"


def verdict(record):
    return record.status, record.file.digest, [(one.code, one.index) for one in record.findings]


def test_bytes_files_and_paths_get_the_verdict_of_check_also_from_threads():
    needs("decord")
    (expected,) = vidcheck.check(EDIT_LIST, loaders="decord")
    written = io.BytesIO()
    written.write(EDIT_LIST.read_bytes())
    with vidcheck.Checker(["decord"], jobs=2) as checker, ThreadPoolExecutor(3) as threads:
        videos = [EDIT_LIST.read_bytes(), written, EDIT_LIST, b""]
        *records, empty = threads.map(lambda video: checker.check(video, name="a.mp4"), videos)
    assert expected.status == "error"
    assert [verdict(record) for record in records] == [verdict(expected)] * 3
    assert {record.path for record in records} == {"a.mp4"}
    assert (empty.findings[0].message, written.tell()) == ("the file is empty", EDIT_LIST.stat().st_size)


@pytest.mark.parametrize(("adapter", "code"), [("Hangs", "hang"), ("Crashes", "crash")])
def test_it_goes_on_after_a_hang_or_a_crash(adapter, code):
    with vidcheck.Checker(stand_in(adapter), timeout=0.5) as checker:
        for _ in range(2):
            assert code in {one.code for one in checker.check(CLEAN.read_bytes(), "a.mp4").findings}


@pytest.mark.filterwarnings("ignore:.*multi-threaded")
def test_a_copy_in_a_pools_worker_leaves_the_original_alone():
    with vidcheck.Checker("pyav", quick=True) as checker:
        first = checker.check(CLEAN.read_bytes())
        with multiprocessing.get_context("fork").Pool(2) as pool:
            records = pool.map(checker.check, [CLEAN.read_bytes(), os.fspath(CLEAN)])
        with pickle.loads(pickle.dumps(checker)) as copy:
            records += [copy.check(CLEAN), checker.check(CLEAN.read_bytes())]
    assert [verdict(record) for record in records] == [verdict(first)] * 4


def test_a_bad_request_raises_value_error():
    with pytest.raises(ValueError, match="decord"):
        vidcheck.Checker("dekord")
    with vidcheck.Checker("pyav") as checker, pytest.raises(ValueError, match="binary file"):
        checker.check(io.StringIO())


def test_a_healthy_zip_is_not_called_lost_data(tmp_path):
    with zipfile.ZipFile(tmp_path / "clips.zip", "w") as archive:
        archive.write(CLEAN, "a.mp4")
    record = check(tmp_path / "clips.zip", loaders=["pyav"]).record
    assert (record["status"], "vidcheck.Checker" in record["findings"][0]["message"]) == ("unchecked", True)
