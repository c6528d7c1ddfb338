"""Against what a plain script saw each loader do with the two shared sets."""

import csv
import subprocess

import numpy as np
import pytest
from make_samples import encode
from shared.shared_runs import LOADERS, SETS, records
from support import SHARED, check, finding, findings, result, vidcheck

from vidcheck.loaders.environments import interpreter_with, requirements_of
from vidcheck.loaders.registry import DALI

pytestmark = [pytest.mark.shared, pytest.mark.xdist_group("observed")]

COLUMNS = {
    "dali-1.35.0": "dali-experimental@1.35.0",
    "dali-2.0.0": "dali-experimental",
    "dali-2.4.0": "dali-experimental@2.4.0",
    "decord": "decord",
    "opencv": "opencv",
    "torchcodec": "torchcodec",
}
OTHER_RELEASES = tuple(loader for loader in COLUMNS.values() if loader not in LOADERS)
# Other releases of DALI are held to the fault videos only: 1.35 takes minutes over the long real ones.
CASES = [
    (name, column) for name in SETS for column in COLUMNS if name == SETS[0] or "@" not in COLUMNS[column]
]
# A fault that the script missed. A test below shows it without vidcheck.
MISSED = {("fault-videos", "torchcodec"): {"h264_repeated_pts.mkv": ("ok", "differs")}}
# One that comes by chance, so that either outcome is true of a run. Tests below hold it to more.
RACE = ("h264_repeated_pts.mkv", "decord")
REPEATED_INDICES = range(9, 96, 10)


def observed(name, loaders=LOADERS):
    """Returns the rows of the videos that these loaders are given."""
    with open(SHARED / name / "observed.tsv", newline="") as file:
        rows = {row["file"]: row for row in csv.DictReader(file, delimiter="\t")}
    return [rows[path] for path in records(name, loaders)]


@pytest.mark.parametrize(("name", "column"), CASES)
def test_every_bad_cell_is_reported_and_no_ok_cell_is_blamed(name, column):
    mismatches, loaders = {}, LOADERS if COLUMNS[column] in LOADERS else OTHER_RELEASES
    for row in observed(name, loaders):
        record = records(name, loaders)[row["file"]]
        if row[column] == "-":
            assert record["status"] == "error"
        elif row[column] != "unsure" and (row["file"], column) != RACE:
            outcome = result(record, COLUMNS[column])["outcome"]
            assert outcome != "unavailable"
            if (outcome == "agrees") != (row[column] == "ok"):
                mismatches[row["file"]] = (row[column], outcome)
    if column == "decord":  # the script gave it one thread, and vidcheck leaves it its default
        videos = (row["file"] for row in observed(name) if row[column] == "ok")
        assert set(mismatches) == {file for file in videos if decord_raises_by_default(SHARED / name / file)}
    else:
        assert mismatches == MISSED.get((name, column), {})


def decord_raises_by_default(path):
    import decord

    try:
        reader = decord.VideoReader(str(path))
        for _ in range(len(reader)):
            reader.next()
    except decord.DECORDError:
        return True
    return False


@pytest.mark.parametrize("name", SETS)
def test_the_reference_counts_agree(name):
    counts = {row["file"]: int(row["reference_frames"]) for row in observed(name)}
    assert {path: record["frames"] or 0 for path, record in records(name).items()} == counts


def test_dali_returns_early_frames_behind_an_edit_list():
    found = finding(records("fault-videos")["h264_cut_edit_list.mp4"], "wrong-frame", "dali-experimental")
    assert (found["stage"], found["cause"]) == ("probe", "edit-list")
    assert found["index"] - found["returned_index"] in (14, 24)


@pytest.mark.parametrize("name", ["h264_cut_long_preroll.mp4", "h264_edit_list_hides_tail.mp4"])
def test_decord_hangs(name):
    found = finding(records("fault-videos")[name], "hang", "decord")
    assert (found["stage"], found["cause"], found["repeats"]) == ("probe", "edit-list", True)
    assert found["index"] > 280


def test_wrong_seeks_show_on_tiny_motion():
    found = finding(records("fault-videos")["h264_tiny_motion_open_gop.mp4"], "wrong-frame", "decord")
    assert found["cause"] == "non-idr-keyframe"


def test_clean_and_still_videos_are_ok_with_every_checksum_equal():
    videos = [SHARED / "fault-videos" / name for name in ("h264_clean.mp4", "h264_still.mp4")]
    outcome = check(*videos, loaders=["dali"])
    seen = [
        (record["status"], result(record, "dali-experimental")["frames_identical"])
        for record in outcome.lines
    ]
    assert (outcome.code, seen) == (0, [("ok", 96)] * 2)


def test_an_old_dali_is_predicted_to_hang_on_an_open_gop():
    for name, hangs in (("h264_open_gop.mp4", True), ("h264_clean.mp4", False)):
        printed = vidcheck("check", SHARED / "fault-videos" / name, "--quick", "--forecast-dali", "0.10").out
        assert ("predicted hang" in printed) == hangs


def test_torchcodec_cannot_tell_apart_frames_with_one_timestamp():
    from torchcodec.decoders import VideoDecoder

    path = str(SHARED / "fault-videos" / "h264_repeated_pts.mkv")
    in_order = VideoDecoder(path)[:]
    assert not in_order[49].equal(in_order[48])
    assert VideoDecoder(path)[49].equal(in_order[48])


def test_decords_race_is_always_predicted_and_nothing_else_is_blamed():
    found = findings(records("fault-videos")[RACE[0]], loader="decord")
    assert {(entry["code"], entry["stage"]) for entry in found} == {("wrong-frame", "probe")}
    assert found[-1]["basis"] == "predicted"
    for seen in found[:-1]:
        assert (seen["index"] in REPEATED_INDICES, seen["returned_index"]) == (True, seen["index"] + 1)


def test_decord_now_and_then_skips_a_frame_with_a_repeated_timestamp():
    import decord

    path = str(SHARED / "fault-videos" / RACE[0])
    reader = decord.VideoReader(path)
    in_order = [reader.next().asnumpy() for _ in range(len(reader))]
    # About one seek in ten loses the race, so the first few rounds end this.
    assert any(
        np.array_equal(decord.VideoReader(path)[index].asnumpy(), in_order[index + 1])
        for _ in range(1000)
        for index in REPEATED_INDICES
    )


LAST_COLUMNS = """
import sys, numpy
from nvidia.dali import Pipeline, fn
with (pipeline := Pipeline(1, 1, None)):
    pipeline.set_outputs(fn.experimental.readers.video(filenames=sys.argv[1:], sequence_length=1))
pipeline.build()
print(numpy.flatnonzero(numpy.array(pipeline.run()[0][0]).min(axis=(0, 1, 3)) < 250).tolist())
"""


def test_dali_1_35_leaves_the_last_columns_unwritten_at_the_width_of_edts(tmp_path):
    white = encode(tmp_path / "white.mp4", [np.full((480, 854, 3), 255, np.uint8)] * 24)
    python = interpreter_with(requirements_of(DALI, "1.35.0"), print)
    assert (
        subprocess.check_output([python, "-c", LAST_COLUMNS, white], text=True) == f"{[*range(848, 854)]}\n"
    )
