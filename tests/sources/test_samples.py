"""Which samples of a shard are faulty, and which cells of a Parquet file are videos."""

import gzip
import io
import json

import numpy as np
import pyarrow
import pytest
from hand_built import found_in
from storage import parquet, shard
from support import SAMPLES, check, codes, vidcheck

from vidcheck.sources.archives.listing import Listings
from vidcheck.sources.storage.stored_files import StoredFile

CLEAN = (SAMPLES / "h264_clean.mp4").read_bytes()
np.save(saved := io.BytesIO(), np.arange(4))
ARRAY = saved.getvalue()
PAGE, PICTURE = b"<!doctype html>Not found", b"\x89PNG\r\n"


@pytest.mark.parametrize(
    ("members", "faulty"),
    [
        ("a.mp4 a.json b.json b.mp4", ""),
        ("0.left.mp4 0.right.mp4 0.json 1.left.mp4 1.right.mp4 1.json", ""),
        ("a.mp4 b_1.5s.mp4 c.webm README.md", ""),
        ("._a.mp4 a.mp4 ._a.json a.json __meta__/b.mp4 b.mp4 b.json", ""),
        ("a.mp4 a.json b_1.5s.mp4 b_1.5s.json", "b_1.5s.mp4 b_1.5s.json"),
        ("a_0.2s.mp4 a_0.2s.json b_1.5s.mp4 b_1.5s.json", "a_0.2s.mp4 a_0.2s.json b_1.5s.mp4 b_1.5s.json"),
        ("a.mp4 b.mp4 b.json a.json", "a.mp4 a.json"),
        ("a.mp4 b.mp4 c.mp4 c.json", "a.mp4 b.mp4"),
        ("a.mp4 b.mp4 c.mp4 c.srt", ""),
        ("0.left.mp4 0.right.mp4 0.json 1.left.mp4 1.json", "1.left.mp4 1.json"),
        ("a.mp4 a.MP4 b.mp4", "a.mp4 a.MP4"),
    ],
)
def test_the_faulty_members_of_a_shard(members, faulty, tmp_path):
    path = shard(tmp_path / "s.tar", dict.fromkeys(members.split(), b"{}"))
    faults = Listings().read(StoredFile(str(path))).faults()
    assert [name for fault in faults for name in fault.members] == faulty.split()


@pytest.mark.parametrize(
    ("ending", "whole", "broken"),
    [
        ("npy", ARRAY, ARRAY[:-4]),
        ("json.gz", gzip.compress(b"{}"), gzip.compress(b"{")),
        ("jpg", PICTURE, PAGE),
    ],
    ids=["npy", "json.gz", "jpg"],
)
def test_a_sidecar_on_which_its_decoder_raises_is_faulty(ending, whole, broken, tmp_path):
    path = shard(
        tmp_path / "s.tar", {"a.mp4": b"", f"a.{ending}": whole, "b.mp4": b"", f"b.{ending}": broken}
    )
    (fault,) = Listings().read(StoredFile(str(path))).faults()
    assert (fault.code, fault.members) == ("unreadable", [f"b.{ending}"])


@pytest.mark.slow
def test_a_split_sample_is_not_good_until_it_is_ignored_whatever_the_run_folder_knew(tmp_path):
    (data := tmp_path / "data").mkdir()
    (data / "._s.tar").write_bytes(b"\0\5\x16\7")
    shard(data / "s.tar", {"._a.mp4": b"", "a.mp4": CLEAN, "b.mp4": CLEAN, "b.cls": b"1", "a.cls": b"0"})
    run = tmp_path / "run"
    first = check(data, "--out", run, "--jobs", 1, loaders=["pyav"])
    assert (first.records["s.tar"]["status"], codes(first.records["s.tar"])) == ("warning", {"split-sample"})
    assert (len(first.records), "1 hidden member" in first.err, "1 file of macOS" in first.err) == (
        3,
        True,
        True,
    )
    (listing,) = run.glob("archives/*")
    listing.write_text(json.dumps({"names": ["a.mp4", "b.mp4"], "sidecars": ["b.cls", "a.cls"]}))
    assert vidcheck("report", run, "--format", "good").out == "s.tar#b.mp4\n"
    assert "Resumed: 2" in check(data, "--out", run, "--ignore", "split-sample", loaders=["pyav"]).err
    assert vidcheck("report", run, "--format", "good").out == "s.tar#a.mp4\ns.tar#b.mp4\n"


def videos_of(tmp_path, **columns):
    parquet(tmp_path / "a.parquet", row_group_size=8, **columns)
    return [item.key.partition("#")[2] for item in found_in([str(tmp_path)]).items()]


def test_a_column_is_found_behind_any_number_of_null_or_broken_cells(tmp_path):
    found = videos_of(tmp_path, top=[PAGE] * 40 + [CLEAN], wrist=[None] * 40 + [CLEAN])
    assert found == [*(f"{row}:top" for row in range(41)), "40:wrist"]


def test_failed_downloads_are_videos_only_where_no_other_column_is(tmp_path):
    assert videos_of(tmp_path, content=[PAGE, b""]) == ["0:content", "1:content"]
    assert videos_of(tmp_path, content=[PAGE], video=[CLEAN]) == ["0:video"]
    assert videos_of(tmp_path, content=[PAGE, PICTURE]) == []


def test_videos_are_found_in_a_map_and_beside_a_picture(tmp_path):
    views = pyarrow.array(
        [[("left", CLEAN), ("right", PAGE)]], pyarrow.map_(pyarrow.string(), pyarrow.binary())
    )
    found = videos_of(tmp_path, views=views, clip=[{"poster": PICTURE, "take": CLEAN}])
    assert found == ["0:views[0]", "0:views[1]", "0:clip.take"]


def test_one_odd_path_does_not_refuse_a_file_of_paths(tmp_path):
    kind = pyarrow.struct({"bytes": pyarrow.binary(), "path": pyarrow.string()})
    paths = [str(SAMPLES / "h264_clean.mp4"), "zip://a.mp4::b.zip", "a\0.mp4"]
    source = parquet(tmp_path / "a.parquet", video=pyarrow.array([{"path": path} for path in paths], kind))
    records = check(source, "--jobs", 1, loaders=["pyav"]).records
    assert [records[f"a.parquet#{row}:video"]["status"] for row in range(3)] == ["ok", "unchecked", "error"]
