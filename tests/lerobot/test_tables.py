"""What is said of a dataset's tables and cameras. `test_against_lerobot.py` holds it to the real reader."""

import json
import random
from fractions import Fraction

import av
import damaged_tables
import numpy as np
import pytest
from damaged_tables import CAMERA, DATA, EPISODES, FPS, HARMLESS, VIDEO, good_episodes, write_each
from hand_built import found_in
from storage import web_server
from support import check, vidcheck

from vidcheck.errors import UsageError


def errors_by_episode(source):
    cameras = found_in([str(source)]).cameras.values()
    findings = (finding for camera in cameras for episode in camera.episodes for finding in episode.findings)
    return {finding.episode: finding.message for finding in findings if finding.severity == "error"}


def test_stale_cells_are_no_errors_and_a_shared_stretch_is_one_for_both_episodes(tmp_path):
    drafts = write_each(tmp_path, 0, [*HARMLESS, "same_stretch"])
    assert [name for name in drafts if errors_by_episode(tmp_path / name)] == ["same_stretch"]
    one = drafts["same_stretch"].one
    assert errors_by_episode(tmp_path / "same_stretch").keys() == {one, one ^ 1}


@pytest.mark.parametrize(
    ("column", "dtype", "right", "wrong"),
    [("subtask_index", "int64", 0, 1), ("picture", "image", {"bytes": b"\x89PNG"}, {"bytes": b"<html>"})],
)
def test_a_cell_that_lerobot_cannot_look_up_or_decode_is_an_error(column, dtype, right, wrong, tmp_path):
    draft = damaged_tables.Draft(tmp_path, random.Random(0))
    draft.info["features"][column] = {"dtype": dtype, "shape": [1]}
    for row in draft.rows:
        row[column] = right
    draft.set_cell(column, wrong)
    draft.write()
    draft.write_table("meta/subtasks.parquet", [{"subtask_index": 0}])
    assert errors_by_episode(tmp_path).keys() == {draft.one}


def test_a_table_that_no_episode_points_at_is_found_on_a_server_too(tmp_path):
    write_each(tmp_path, 0, ["empty_table"])
    with web_server(tmp_path / "empty_table") as server:
        errors = errors_by_episode(server.url)
    assert errors.keys() == set(EPISODES) and f"since {DATA.format(2)} cannot be read" in errors[0]


def test_no_episode_is_good_beside_a_broken_table_until_a_copy_leaves_it_out(tmp_path):
    corpus, run, ready = tmp_path / "corpus", tmp_path / "run", tmp_path / "ready"
    drafts = write_each(corpus, 0, ["no_footer", "cut_tasks", "healthy"])
    check(corpus, "--out", run, "--jobs", 1, loaders=["pyav"])
    assert good_episodes(run) == {"no_footer": [], "cut_tasks": [], "healthy": [*EPISODES]}
    drafts["healthy"].change_table(lambda table: table.slice(1))
    assert not {drafts["healthy"].one, drafts["healthy"].one ^ 1} & {*good_episodes(run)["healthy"]}

    file = drafts["no_footer"].one // 2
    table = f"no_footer/{DATA.format(file)}"
    assert f"open the rest: {table}" in vidcheck("fix", run, "--dest", ready, "--whole").out
    assert not (ready / table).exists() and table in (ready / "left-out.tsv").read_text()
    assert json.loads((ready / "no_footer/good-episodes.json").read_text()) == [[2, 3], [0, 1]][file]
    assert json.loads((ready / "cut_tasks/good-episodes.json").read_text()) == []


@pytest.mark.parametrize(
    "text", [b"", b'{"codebase_ver', b"\0" * 64, b'\xef\xbb\xbf{"codebase_version": "v3.0"}']
)
def test_an_info_json_that_cannot_be_decoded_is_named(text, tmp_path):
    write_each(tmp_path, 0, ["healthy"])
    (tmp_path / "healthy/meta/info.json").write_bytes(text)
    for source in (tmp_path, tmp_path / "healthy"):
        with pytest.raises(UsageError, match=r"healthy/meta/info\.json is"):
            found_in([str(source)])
    (tmp_path / "healthy/meta/info.json").write_text('{"title": "of some other tool"}')
    assert len(found_in([str(tmp_path)]).uses) == 2


@pytest.mark.slow
def test_a_depth_camera_is_read_through_pyav_with_the_seek_of_lerobot(tmp_path):
    draft = write_each(tmp_path, 0, ["healthy"])["healthy"]
    draft.info["features"][CAMERA] |= {"shape": [48, 64, 1], "info": {"is_depth_map": True}}
    draft.write()
    for path in (draft.root / VIDEO).glob("*/*"):
        with av.open(str(path), "w") as output:
            options = {"g": "2", "x265-params": "lossless=1:log-level=none:pools=none"}
            stream = output.add_stream("libx265", FPS, options, width=64, height=48, pix_fmt="gray12le")
            for stamp in range(2 * damaged_tables.ROWS):
                frame = av.VideoFrame(64, 48, "gray12le")
                frame.planes[0].update(np.full(frame.planes[0].buffer_size // 2, 500 * stamp, np.uint16))
                frame.pts, frame.time_base = stamp, Fraction(1, FPS)
                output.mux(stream.encode(frame))
            output.mux(stream.encode())
    records = check(draft.root, "--jobs", 1, loaders=["opencv"]).lines
    assert [(one["status"], one["loaders"][0]["name"]) for one in records] == [("ok", "pyav")] * 2
