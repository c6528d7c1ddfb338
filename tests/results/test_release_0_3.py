"""What release 0.3 stored opens whole. The files in release-0.3 are never rewritten.

That release made them with these commands, in a folder whose name was then replaced by /data/project:

    vidcheck check corpus/train.csv corpus/ranges.txt corpus/loose corpus/shard.tar corpus/robot \
        --loader decord --out run
    vidcheck fix run --dest fixed
    vidcheck fix run --dest whole --whole
    pytest --vidcheck corpus/listed --vidcheck corpus/loose --vidcheck corpus/shard.tar \
        --vidcheck-loader decord --vidcheck-baseline baseline.json --vidcheck-update

`reports` has what its `vidcheck report run` printed. `digests-of-paths.json` has the text behind each stored
digest that covers a file's path and ctime, so that a copy can get the digest which it would have had.
"""

import base64
import csv
import io
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import xxhash
from results.test_stored_formats import holds
from support import SAMPLES, Outcome, check, codes, needs, snapshot, vidcheck

STORED = Path(__file__).with_name("release-0.3")
STORED_ROOT = "/data/project"
MODIFIED_SECONDS = 1_700_000_000  # of every file of the corpus, when it was checked
SOURCES = [f"corpus/{name}" for name in ("train.csv", "ranges.txt", "loose", "shard.tar", "robot")]
LISTS = ("train.csv", "ranges.txt")


@pytest.fixture
def project(tmp_path):
    """A copy that names its own folder, with the times and the links that git does not keep."""
    root = shutil.copytree(STORED, tmp_path / "project")
    for path in (root / "corpus").rglob("*"):
        os.utime(path, (MODIFIED_SECONDS, MODIFIED_SECONDS))
    changed_ns = (root / "corpus/robot/data/chunk-000/file-000.parquet").stat().st_ctime_ns
    swaps = {STORED_ROOT: str(root)}
    for digest, text in json.loads((STORED / "digests-of-paths.json").read_text()).items():
        hashed = text.replace(STORED_ROOT, str(root)).replace("CHANGED_NS", str(changed_ns))
        swaps[digest] = xxhash.xxh3_64_hexdigest(hashed.encode())
    for path, stored in snapshot(root).items():
        content = stored
        for old, new in swaps.items():
            content = content.replace(old.encode(), new.encode())
        if content != stored:
            path.write_bytes(content)
    for entry in map(json.loads, (root / "whole.vidcheck/journal.jsonl").read_text().splitlines()):
        if "target" in entry:
            (link := root / "whole" / entry["name"]).parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(entry["target"])
    return root


def report(project, form, *flags):
    outcome = vidcheck("report", "run", "--format", form, *flags, cwd=project, env={"GITHUB_WORKSPACE": ""})
    assert outcome.code == 0, outcome.err
    return outcome.out


def reported_then(project, name):
    return (project / "reports" / name).read_bytes().decode()


def records_in(printed):
    return Outcome(0, printed, "").records


@pytest.mark.parametrize("form", ["junit", "github", "episodes"])
def test_a_report_is_what_it_was(project, form):
    assert report(project, form) == reported_then(project, form)


def test_the_records_lose_no_field(project):
    now, then = records_in(report(project, "jsonl")), records_in(reported_then(project, "jsonl"))
    assert list(now) == list(then)
    assert [path for path in then if not holds(now[path], then[path])] == []


def test_the_table_loses_no_cell(project):
    now, then = (
        list(csv.DictReader(io.StringIO(text)))
        for text in (report(project, "csv"), reported_then(project, "csv"))
    )
    assert holds(now, then)


def test_the_text_has_the_same_findings_and_counts(project):
    """Its advice may be worded anew."""
    facts = re.compile(
        r"^ {4}\S.*|^ +ffmpeg .*|^  decord .*|^\d+ \w+: .*|^Ready to train on: \d+ of \d+", re.M
    )
    then = facts.findall(reported_then(project, "text"))
    assert len(then) == 11
    assert facts.findall(report(project, "text")) == then


def test_the_page_has_every_error_and_the_stored_pictures(project):
    page = report(project, "html")
    records = records_in(reported_then(project, "jsonl"))
    assert [path for path, one in records.items() if one["status"] == "error" and path not in page] == []
    pictures = [base64.b64encode(path.read_bytes()).decode() for path in project.glob("run/evidence/*/*.jpg")]
    assert [picture in page for picture in pictures] == [True] * 3


@pytest.mark.parametrize("form", ["good", "bad"])
@pytest.mark.parametrize("name", LISTS)
def test_a_list_is_written_back_with_the_same_rows(project, name, form):
    assert report(project, form, "--list", f"corpus/{name}") == reported_then(project, f"{form}-{name}")


@pytest.mark.parametrize("name", LISTS)
def test_the_receipt_swaps_the_mended_video_in(project, name):
    printed = report(project, "good", "--list", f"corpus/{name}", "--fixed", "fixed")
    assert "../fixed/listed/edit_list.mp4" in printed
    assert printed == reported_then(project, f"fixed-{name}")


def check_again(project):
    return check(*SOURCES, "--out", "run", "--jobs", 1, loaders=["decord"], cwd=project)


def test_a_new_check_goes_into_the_run_folder_and_finds_the_same(project):
    def verdicts(records):
        return {path: (one["status"], one["frames"], codes(one, "error")) for path, one in records.items()}

    then = verdicts(records_in(reported_then(project, "jsonl")))
    outcome = check_again(project)
    assert (outcome.code, verdicts(outcome.records)) == (1, then)
    assert verdicts(records_in(report(project, "jsonl"))) == then


@pytest.mark.ffmpeg
def test_fix_takes_the_destination_up(project):
    """Only the journal can tell it that the link to a video which has since broken is its own to remove."""
    before = snapshot(project / "whole")
    shutil.copy(SAMPLES / "error_page.mp4", project / "corpus/loose/still.mp4")
    corpus = snapshot(project / "corpus")
    check_again(project)
    outcome = vidcheck("fix", "run", "--dest", "whole", "--whole", "--jobs", 1, cwd=project)
    assert outcome.code == 1, outcome.err
    after = snapshot(project / "whole")
    assert before.keys() ^ after.keys() == {project / "whole/loose/still.mp4"}
    assert "loose/still.mp4" in (project / "whole/left-out.tsv").read_text()
    # The mended video may be encoded again, by another ffmpeg.
    assert {path.name for path in after if after[path] != before[path]} <= {"left-out.tsv", "edit_list.mp4"}
    assert snapshot(project / "corpus") == corpus


def test_the_baseline_still_excuses_its_faults_and_no_others(project):
    needs("decord")
    shutil.copy(SAMPLES / "vp9_edit_list.mp4", project / "corpus/loose/still.mp4")
    sources = [f"--vidcheck=corpus/{name}" for name in ("listed", "loose", "shard.tar")]
    flags = ["--vidcheck-loader=decord", "--vidcheck-baseline=baseline.json"]
    command = [sys.executable, "-m", "pytest", "--quiet", *sources, *flags]
    printed = subprocess.run(command, cwd=project, capture_output=True, text=True).stdout
    assert "1 failed, 5 passed" in printed, printed
    assert re.search(r"^FAILED .*loose/still\.mp4", printed, re.M), printed
