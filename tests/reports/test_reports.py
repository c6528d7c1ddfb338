"""CSV, JUnit and annotations. File names stay text in each."""

import csv
import io
import os
import shutil
from xml.etree import ElementTree

import pytest
from make_samples import encode, numbered
from support import SAMPLES, check, vidcheck

from vidcheck.reports.junit import junit_lines
from vidcheck.reports.summary import Summary
from vidcheck.results.records import Record, unchecked_mix

pytestmark = pytest.mark.xdist_group("reports")

MARKUP = "<img src=x onerror=document.title='run'><!--<script>&amp;'\".mp4"
FORMULA = "=cmd|' -c calc'!A0;=1+1.mp4"


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("reports")
    (root := folder / "corpus").mkdir()
    (root / "<").mkdir()
    samples = {
        MARKUP: "h264_edit_list.mp4",
        FORMULA: "error_page.mp4",
        "</script>\x01.mp4": "h264_bt709.mp4",
        os.fsdecode(b"caf\xe9.mp4"): "h264_clean.mp4",
    }
    for name, sample in samples.items():
        shutil.copy(SAMPLES / sample, root / name)
    encode(
        root / "tagged.mp4", numbered(24), "mpeg4", tags={"location": "+48.8577+002.2950/", "title": "Secret"}
    )
    check(root, "--out", folder / "run", env={"CUDA_VISIBLE_DEVICES": ""})
    return folder / "run"


def test_csv_is_safe_in_a_spreadsheet(run):
    rows = {
        row["path"]: row
        for row in csv.DictReader(io.StringIO(vidcheck("report", run, "--format", "csv").out))
    }
    assert set(rows) == {MARKUP, f"'{FORMULA}", r"</script>\x01.mp4", r"caf\xe9.mp4", "tagged.mp4"}
    assert (rows[MARKUP]["status"], rows[MARKUP]["causes"], rows[MARKUP]["frames"]) == (
        "error",
        "edit-list",
        "62",
    )


def test_junit_fails_errors_and_skips_the_unchecked(run):
    suite = ElementTree.fromstring(vidcheck("report", run, "--format", "junit").out).find("testsuite")
    assert [suite.get(key) for key in ("tests", "failures", "skipped")] == ["5", "2", "1"]
    failed = {case.get("name"): case.find("failure") for case in suite if case.find("failure") is not None}
    assert set(failed) == {MARKUP, FORMULA}
    assert "ffmpeg" in failed[MARKUP].text


def test_junit_has_unique_names_and_only_the_attributes_that_jenkins_allows():
    records = [Record(path=path, status="ok") for path in ("a\n.mp4", "a\\n.mp4")]
    records += [unchecked_mix("no GPU", loader) for loader in ("one", "other")]
    document = ElementTree.fromstring("".join(junit_lines(records, Summary(), ["one gap", "another"])))
    names = [case.get("name") for case in document.iter("testcase")]
    assert len(set(names)) == len(names) == 6
    assert set(document.attrib) == {"tests", "failures", "errors"}
    assert set(document.find("testsuite").attrib) == {"name", "tests", "failures", "errors", "skipped"}


@pytest.mark.parametrize("form", ["text", "jsonl", "csv", "junit", "html"])
def test_container_tags_are_left_out(run, form):
    printed = vidcheck("report", run, "--format", form).out
    assert "wrong-frame" in printed
    assert "48.8577" not in printed
    assert "Secret" not in printed


def test_annotations_name_the_file_and_keep_its_name_as_text(run):
    lines = vidcheck(
        "report", run, "--format", "github", env={"GITHUB_WORKSPACE": str(run.parent)}
    ).out.splitlines()
    assert sorted(line.split()[0] for line in lines) == ["::error", "::error", "::warning", "::warning"]
    assert any(
        line.startswith(f"::error file=corpus/{FORMULA},title=vidcheck%3A unreadable::") for line in lines
    )
