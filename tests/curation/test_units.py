"""What becomes of each kind of unit, on records that are written by hand."""

import csv
import json
import os

import pyarrow
import pyarrow.parquet
import pytest
from hand_built import TRUNCATED, curator_of, found_in, good_list, keys_of, lay_out, write_run, write_shard
from support import vidcheck

from vidcheck import open_run
from vidcheck.results.decisions import Drop, Keep, Reason, Replace
from vidcheck.results.records import Finding, not_checked
from vidcheck.results.repairs import Repair


def wrong_frame(loader="pyav", severity="error", **fields):
    return Finding(code="wrong-frame", severity=severity, loader=loader, stage="seek", **fields)


def said(decision):
    return decision.reason if isinstance(decision, Drop) else type(decision)


def of_units(run, **options):
    with curator_of(run, **options) as curator:
        return [said(curator.decide(unit)) for unit in curator.corpus.units()]


def of_videos(run, **options):
    with curator_of(run, **options) as curator:
        return {address.key_under(curator.corpus.root): said(one) for address, one in curator.videos()}


@pytest.mark.parametrize(
    ("findings", "keep", "expected"),
    [
        ([], (), Keep),
        ([TRUNCATED], ("unchecked", "predicted"), Reason.ERRORS),
        ([wrong_frame()], (), Reason.ERRORS),
        ([wrong_frame(severity="warning", basis="predicted")], (), Reason.PREDICTED),
        ([wrong_frame(severity="warning", basis="predicted")], ("predicted",), Keep),
        ([Finding(code="frame-count", severity="warning", basis="predicted", loader="pyav")], (), Keep),
        ([not_checked("no memory")], (), Reason.UNCHECKED),
        ([not_checked("no memory")], ("unchecked",), Keep),
        ([Finding(code="too-short", severity="warning")], (), Reason.TOO_SHORT),
        ([Finding(code="too-short", severity="note")], (), Keep),
    ],
)
def test_a_video_by_its_findings(findings, keep, expected, tmp_path):
    run = write_run(tmp_path / "run", lay_out(tmp_path / "v", ["a.mp4"]), findings_of=lambda _: findings)
    assert of_videos(run, keep=keep) == {"a.mp4": expected}


def test_what_has_changed_gone_or_come_since_is_not_good(tmp_path):
    folder = lay_out(tmp_path / "v", ["changed.mp4", "gone.mp4", "same.mp4", "touched.mp4"])
    run = write_run(tmp_path / "run", folder)
    lay_out(folder, {"changed.mp4": "other", "new.mp4": "new", "touched.mp4": "touched.mp4"})
    (folder / "gone.mp4").unlink()
    assert of_videos(run) == {
        "changed.mp4": Reason.CHANGED,
        "gone.mp4": Reason.CHANGED,
        "new.mp4": Reason.UNCHECKED,
        "same.mp4": Keep,
        "touched.mp4": Keep,
    }


@pytest.mark.parametrize(
    ("fields", "moved", "expected"),
    [
        ({}, {"retimed": True}, Replace),
        ({"start": 0.5, "end": 1.5}, {}, Replace),
        ({"start": 0.5, "end": 1.5}, {"retimed": True}, Reason.RETIMED),
        ({"num_frames": 48}, {"retimed": True}, Replace),
        ({"num_frames": 48}, {"reindexed": True}, Reason.REINDEXED),
    ],
)
def test_a_row_gets_only_a_mended_file_that_fits_it(fields, moved, expected, tmp_path):
    lay_out(tmp_path, {"a.mp4": "a", "l.jsonl": json.dumps({"video": "a.mp4", **fields})})
    run = write_run(tmp_path / "run", tmp_path / "l.jsonl", findings_of=lambda _: [wrong_frame()])
    repair = Repair(path="a.mp4", outcome="fixed", reason="", output="/new.mp4", **moved)
    assert of_units(run, repair_of=lambda _: repair) == [expected]


def write_table(path, rows):
    if path.suffix == ".parquet":
        pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), path)
    elif path.suffix == ".jsonl":
        path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    else:
        with open(path, "w", newline="") as file:
            table = csv.DictWriter(file, list(rows[0]))
            table.writeheader()
            table.writerows(rows)
    return path


FILES = ["a.mp4", "b.mp4", "bad.mp4", "hr/a.mp4", "hr/bad.mp4", "lr/a.mp4", "x_000001_000011.mp4"]
TABLES = {
    "two columns": (
        ("video", "target_video"),
        [("a.mp4", "b.mp4", Keep), ("a.mp4", "bad.mp4", Reason.ERRORS), ("a.mp4", "gone.mp4", Reason.ERRORS)],
    ),
    "an unknown key": (
        ("path", "hr"),
        [
            ("lr/a.mp4", "hr/a.mp4", Keep),
            ("lr/a.mp4", "hr/bad.mp4", Reason.ERRORS),
            ("lr/a.mp4", "gone/a.mp4", Reason.NOT_UNDERSTOOD),
            ("lr/a.mp4", "https://example.invalid/7.mp4", Keep),
            ("lr/a.mp4", "cut from other.mp4", Keep),
            ("lr/a.mp4", "depth maps/clip 01.mp4", Reason.NOT_UNDERSTOOD),
            ("lr/a.mp4", "['b.mp4', 'bad.mp4']", Reason.ERRORS),
            ("lr/a.mp4", "s.tar", Reason.ERRORS),
        ],
    ),
    "no known key": (
        ("clip", "start", "end"),
        [("a.mp4", 0, 1, Keep), ("a.mp4", 50, 60, Reason.WRONG_RANGE), ("gone.mp4", 0, 1, Reason.ERRORS)],
    ),
    "stated numbers": (("video", "num_frames"), [("a.mp4", 48, Keep), ("a.mp4", 49, Reason.WRONG_RANGE)]),
    "no path": (("video", "label"), [("a.mp4", 1, Keep), (None, 2, Reason.NOT_UNDERSTOOD)]),
    "lists": (("videos", "label"), [(["a.mp4", "b.mp4"], 1, Keep), (["a.mp4", "bad.mp4"], 2, Reason.ERRORS)]),
    "kinetics": (("youtube_id", "time_start", "time_end"), [("x", 1, 11, Keep), ("y", 1, 11, Reason.ERRORS)]),
}


@pytest.mark.parametrize("ending", ["csv", "jsonl", "parquet"])
@pytest.mark.parametrize("table", TABLES)
def test_one_table_gives_the_same_decisions_in_every_format(table, ending, tmp_path):
    names, rows = TABLES[table]
    write_shard(tmp_path / "s.tar", ["bad.mp4"])
    path = write_table(
        lay_out(tmp_path, FILES) / f"t.{ending}", [dict(zip(names, row, strict=False)) for row in rows]
    )
    assert of_units(write_run(tmp_path / "run", path)) == [row[-1] for row in rows]


def test_a_sample_leaves_whole(tmp_path):
    members = [f"{key}.{part}" for key in "12" for part in ("left.mp4", "bad.mp4", "cls")]
    shard = write_shard(tmp_path / "s.tar", members)
    run = write_run(tmp_path / "run", shard, findings_of=lambda key: [TRUNCATED] if "2.bad" in key else [])
    assert list(of_videos(run).values()) == [Keep, Keep, Reason.ERRORS, Reason.PARTNER]
    with curator_of(run) as curator:
        assert curator.sidecars_left_out(curator.archive(str(shard))) == {"2.cls"}


@pytest.mark.parametrize("others", [(), ("s.tar",)])
def test_a_row_is_held_to_its_member_whether_or_not_the_shard_is_given(others, tmp_path):
    write_shard(tmp_path / "s.tar", ["x.mp4"])
    rows = "video,start,end\ns.tar#x.mp4,50,60\ns.tar#x.mp4,0,1\ns.tar#gone.mp4,0,1\n"
    lay_out(tmp_path, {"l.csv": rows})
    run = write_run(tmp_path / "run", *(tmp_path / name for name in ("l.csv", *others)))
    codes = {record.path: [finding.code for finding in record.findings] for record in open_run(run)}
    assert codes == {"s.tar#x.mp4": ["clip-range"], "s.tar#gone.mp4": ["missing"]}
    assert good_list(run) == "video,start,end\ns.tar#x.mp4,0,1\n"


def test_a_row_that_names_an_archive_costs_no_other_row_its_labels(tmp_path):
    write_shard(tmp_path / "whole.tar", ["x.mp4"])
    write_shard(tmp_path / "part.tar", ["x.mp4", "bad.mp4"])
    lay_out(tmp_path, {"a.mp4": "a", "l.txt": "a.mp4 7\nwhole.tar 8\npart.tar 9\n"})
    assert good_list(write_run(tmp_path / "run", tmp_path / "l.txt")) == "a.mp4 7\nwhole.tar 8\n"


def test_a_path_that_climbs_out_of_a_linked_folder_is_the_file_that_open_gives(tmp_path):
    lay_out(
        tmp_path, {"real/lists/l.txt": "../videos/a.mp4 1\n", "real/videos/a.mp4": "a", "videos/a.mp4": "b"}
    )
    (tmp_path / "lists").symlink_to("real/lists")
    for source in ("lists/l.txt", "lists/../videos/a.mp4", "lists/../videos", "lists/../videos/*.mp4"):
        (item,) = found_in([source], working_dir=str(tmp_path)).items()
        assert os.path.samefile(item.location, f"{tmp_path}/lists/../videos/a.mp4")
    run = write_run(tmp_path / "run", tmp_path / "lists/l.txt")
    assert good_list(run) == "../videos/a.mp4 1\n"
    repair = Repair(path="", outcome="fixed", reason="", output=f"{tmp_path}/videos/a.mp4")
    assert good_list(run, repair_of=lambda _: repair) == "../../videos/a.mp4 1\n"


def test_an_annexed_video_counts_once(tmp_path):
    lay_out(tmp_path, [".git/annex/objects/SHA256--1.mp4"])
    (tmp_path / "a.mp4").symlink_to(".git/annex/objects/SHA256--1.mp4")
    assert keys_of(found_in([tmp_path])) == ["a.mp4"]


def test_runs_are_merged_by_loader(tmp_path):
    folder = lay_out(tmp_path / "v", ["a.mp4"])

    def run(name, loader, *findings):
        return write_run(tmp_path / name, folder, loader=loader, findings_of=lambda _: list(findings))

    failed, passed = run("1", "opencv", wrong_frame("opencv")), run("2", "pyav")
    assert "Ready to train on: 0 of 1" in vidcheck("report", failed, passed).out
    merged = vidcheck("report", failed, passed, "--format", "jsonl").record
    assert {one["id"]: one["outcome"] for one in merged["loaders"]} == {"opencv": "differs", "pyav": "agrees"}
    assert good_list(failed, passed) == ""
    # The same loader's later word stands, and what was seen of other bytes does not.
    assert good_list(failed, passed, run("3", "opencv")) == f"{folder}/a.mp4\n"
    lay_out(folder, {"a.mp4": "a fresh copy"})
    assert good_list(failed, later := run("4", "pyav")) == ""  # OpenCV has not read the fresh copy
    assert good_list(failed, later, run("5", "opencv")) == f"{folder}/a.mp4\n"


def test_runs_that_reach_one_folder_under_two_names_are_merged(tmp_path):
    folder = lay_out(tmp_path / "v", ["a.mp4"])
    (tmp_path / "alias").symlink_to("v")
    failed = write_run(tmp_path / "1", folder, loader="opencv", findings_of=lambda _: [wrong_frame("opencv")])
    assert good_list(failed, write_run(tmp_path / "2", tmp_path / "alias")) == ""


def test_a_path_through_a_folder_that_is_not_there_is_missing(tmp_path):
    lay_out(tmp_path, {"a.mp4": "a", "l.txt": "gone/../a.mp4 1\na.mp4 2\n"})
    assert good_list(write_run(tmp_path / "run", tmp_path / "l.txt")) == "a.mp4 2\n"
