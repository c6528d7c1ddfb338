"""CSV, JUnit and the page. File names stay text in each."""

import csv
import io
import os
import shutil
from xml.etree import ElementTree

import pytest
from make_samples import encode, numbered
from support import SAMPLES, check, vidcheck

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


@pytest.mark.parametrize("form", ["text", "jsonl", "csv", "junit", "html"])
def test_container_tags_are_left_out(run, form):
    printed = vidcheck("report", run, "--format", form).out
    assert "wrong-frame" in printed
    assert "48.8577" not in printed
    assert "Secret" not in printed


@pytest.mark.browser
def test_the_page_works_and_needs_no_other_file(run, tmp_path):
    from playwright.sync_api import sync_playwright

    vidcheck("report", run, "--format", "html", "--output", tmp_path / "page.html")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_context(permissions=["clipboard-read", "clipboard-write"]).new_page()
        requests, errors = [], []
        page.on("request", lambda request: requests.append(request.url))
        page.on("pageerror", errors.append)
        page.on("console", lambda message: errors.append(message.text))
        page.goto((tmp_path / "page.html").as_uri())

        def paths():
            return page.locator("#items tbody tr:not(.detail) td:first-child").all_text_contents()

        assert (page.title(), paths()[:2]) == ("vidcheck report", [MARKUP, FORMULA])
        assert page.eval_on_selector_all("img", "all => all.map(image => image.naturalWidth)") == [256] * 3
        assert (page.locator("svg .keyframe").count(), page.locator("svg .wrong").count() > 0) == (2, True)
        page.click(".copy")
        assert page.evaluate("navigator.clipboard.readText()") == page.text_content("code")
        page.click("[data-cause=wrong-matrix]")
        assert paths() == [r"</script>\x01.mp4"]
        page.fill("#search", "")
        page.click("[data-column='0']")
        assert (len(paths()), paths()) == (5, sorted(paths()))
        page.select_option("#status", "unchecked")
        assert paths() == ["tagged.mp4"]
        assert (errors, [url for url in requests if not url.startswith("data:")]) == ([], [page.url])
