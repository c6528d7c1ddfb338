"""What version 1 stored opens whole. The files beside this one are never rewritten."""

import json
from pathlib import Path

import msgspec
from support import vidcheck

from vidcheck import open_run
from vidcheck.results.baseline import read_baseline
from vidcheck.results.manifests import read_manifests
from vidcheck.results.repairs import read_receipt

STORED = Path(__file__).with_name("format-1")


def holds(opened, stored):
    """Later releases may add fields, but lose none."""
    if isinstance(stored, dict):
        return all(key in opened and holds(opened[key], value) for key, value in stored.items())
    if isinstance(stored, list):
        return len(opened) == len(stored) and all(map(holds, opened, stored))
    return opened == stored


def test_the_run_folder():
    run = open_run(STORED / "run")
    lines = [json.loads(line) for line in (STORED / "run/records/writer.jsonl").read_text().splitlines()]
    assert (len(run), run.root) == (3, Path("/data/corpus"))
    assert all(holds(msgspec.to_builtins(run.get(line["path"])), line) for line in lines)
    manifest = json.loads((STORED / "run/writers/writer.json").read_text())
    assert holds(msgspec.to_builtins(read_manifests(run.path)), [manifest])
    assert vidcheck("report", run.path, "--format", "good").out == "h264_clean.mp4 0\n"
    assert '"pictures":["/9j/' in vidcheck("report", run.path, "--format", "html").out


def test_the_baseline():
    stored = json.loads((STORED / "baseline.json").read_text())["videos"]
    assert holds(msgspec.to_builtins(read_baseline(STORED / "baseline.json")), stored)


def test_the_receipt():
    (path,) = (STORED / "fixed/.vidcheck").iterdir()
    receipt = read_receipt(STORED / "fixed", "h264_edit_list.mp4")
    assert holds(msgspec.to_builtins(receipt), json.loads(path.read_text()))
