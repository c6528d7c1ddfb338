"""vidcheck against lerobot's own decoding function and writer."""

import json
import os
import subprocess
from pathlib import Path

import damaged_tables
import pyarrow.parquet
import pytest
from robot_datasets import CAMERAS, FPS, named, write_dataset, write_video
from support import ROOT, check, vidcheck

pytestmark = pytest.mark.lerobot

PYTHON = os.environ.get("VIDCHECK_TEST_LEROBOT", ROOT / ".tools/lerobot/bin/python")

TURNS = int(os.environ.get("VIDCHECK_TEST_TURNS", 1))


def lerobot(command, root):
    words = [PYTHON, Path(__file__).with_name("with_lerobot.py"), command, root]
    env = {**os.environ, "HF_HUB_OFFLINE": "1", "HF_HOME": str(root.parent / "hf"), "PYTHONPATH": ""}
    return subprocess.run(words, env=env, check=True, stdout=subprocess.PIPE, text=True).stdout


def raising_rows(root):
    """How many, by episode."""
    return dict(json.loads(lerobot("read", root).splitlines()[-1]))


@pytest.mark.parametrize(
    ("version", "faults"),
    [
        ("v2.1", [None, "short", "long", "drift", "rate", "gap", "size", "missing", "damage", None]),
        ("v3.0", [None, "short", None, "long", "drift", None, "damage", None]),
    ],
)
def test_every_row_that_raises_is_in_a_named_episode_and_no_healthy_one_is_named(version, faults, tmp_path):
    root = write_dataset(tmp_path / "set", version, faults)
    raised, outcome = raising_rows(root), check(root)
    assert {result["name"] for record in outcome.lines for result in record["loaders"]} == {"torchcodec"}
    assert set(raised) <= set(named(outcome)) == {index for index, fault in enumerate(faults) if fault}
    assert faults.index("drift") in raised and faults.index("damage") in raised


def failing_rows(root):
    findings = [found for record in check(root, "--quick").lines for found in record["findings"]]
    rows = {}
    for found in (found for found in findings if found["code"] == "episode-timestamps"):
        rows[found["episode"]] = rows.get(found["episode"], 0) + found["count"]
    return rows


def test_a_gap_in_a_shared_file_fails_the_very_rows_that_raise(tmp_path):
    root = write_dataset(tmp_path / "set", "v3.0", [None, "gap", None])
    assert failing_rows(root) == raising_rows(root) != {}


def test_late_in_a_long_file_the_very_rows_that_raise_fail(tmp_path):
    root = write_dataset(tmp_path / "set", "v3.0", [None, None], rows=300)
    path = root / "meta/episodes/chunk-000/file-000.parquet"
    episodes, start = pyarrow.parquet.read_table(path).to_pylist(), 1030 * FPS + 7
    for camera in CAMERAS:
        write_video(root / f"videos/{camera}/chunk-000/file-000.mp4", range(start + 300), is_blank=True)
        late = {"from_timestamp": start / FPS + 2e-5, "to_timestamp": (start + 300) / FPS}
        episodes[1] |= {f"videos/{camera}/{key}": value for key, value in late.items()}
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(episodes), path)
    assert failing_rows(root) == raising_rows(root) != {}
    assert named(check(root, "--quick")) == {1: ("episode-timestamps", "float-drift")}


def test_what_lerobot_wrote_itself_is_healthy_until_its_table_drifts(tmp_path):
    lerobot("write", root := tmp_path / "set")
    assert (raising_rows(root), check(root).code) == ({}, 0)
    (path,) = root.glob("data/*/*")
    table = pyarrow.parquet.read_table(path)
    rows = [
        row | {"timestamp": row["timestamp"] * (1 + (row["episode_index"] == 1) / 500)}
        for row in table.to_pylist()
    ]
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows, table.schema), path)
    assert set(raising_rows(root)) == set(named(check(root))) == {1}


@pytest.mark.parametrize("seed", range(TURNS))
def test_the_verdicts_on_damaged_tables_are_what_the_real_dataset_does(seed, tmp_path):
    corpus, run, ready = tmp_path / "corpus", tmp_path / "run", tmp_path / "ready"
    names = damaged_tables.write_each(corpus, seed)
    outcome = check(corpus, "--out", run, "--jobs", 1)
    vidcheck("fix", run, "--dest", ready, "--whole")
    good = damaged_tables.good_episodes(run)
    good_in_copy = {name: json.loads((ready / name / "good-episodes.json").read_text()) for name in names}
    plan = {(name, "all"): (corpus / name, None) for name in names}
    # Without a list, lerobot stops at total_frames, before the rows that are there twice.
    plan["repeated_table", "all"] = corpus / "repeated_table", [*damaged_tables.EPISODES]
    for name in names:
        # A copy of a dataset with good episodes has the same tables, and so shows how those load.
        assert good[name] in ([], good_in_copy[name]), name
        if good_in_copy[name]:
            plan[name, "good"] = ready / name, good_in_copy[name]
    (tmp_path / "plan.json").write_text(json.dumps(list(plan.values()), default=str))
    given = dict(zip(plan, json.loads(lerobot("load", tmp_path / "plan.json").splitlines()[-1]), strict=True))

    disagreements = []
    for name in names:
        errors = damaged_tables.errors_of(outcome, name)
        right = damaged_tables.episodes_read_rightly(given[name, "all"])
        is_all_right = damaged_tables.gives_exactly(given[name, "all"], damaged_tables.EPISODES)
        if good_in_copy[name] and not damaged_tables.gives_exactly(given[name, "good"], good_in_copy[name]):
            disagreements.append((name, "a good episode does not load rightly"))
        if not is_all_right and not errors and len(good[name]) == len(damaged_tables.EPISODES):
            disagreements.append((name, "nothing is said"))
        if name in damaged_tables.STOPS_ONLY_OLD_RELEASES:
            continue
        blamed = {finding["episode"] for finding in errors}
        if (is_all_right and errors) or (blamed & right and name not in damaged_tables.LEAVES_DOUBT):
            disagreements.append((name, "what is read rightly is an error"))
    assert disagreements == []
