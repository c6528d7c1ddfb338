"""The page, as a reader uses it."""

import os
import re

import pytest
from browser import opened_page, shown_paths
from support import SAMPLES, check, finding

pytestmark = [pytest.mark.browser, pytest.mark.xdist_group("page")]


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    run = tmp_path_factory.mktemp("page") / "run"
    return run, check(
        SAMPLES, "--out", run, "--timeout", 3, "--device", "cpu", loaders=["dali", "decord"]
    ).records


def test_each_count_shows_that_many_rows(samples, tmp_path):
    with opened_page(samples[0], tmp_path) as page:
        links = page.locator("a.count").all()
        assert len(links) > 20
        for link in links:
            link.click()
            assert len(shown_paths(page)) == int(link.text_content().split()[0]), link.get_attribute("href")
            assert link.get_attribute("aria-current") == "true"
            assert page.evaluate(
                "document.getElementById('filters').getBoundingClientRect().top < innerHeight"
            )
        page.click("#all")
        assert len(shown_paths(page)) == len(samples[1])


def test_a_loader_and_an_outcome_never_match_another_loaders(samples, tmp_path):
    with opened_page(samples[0], tmp_path) as page:
        page.fill("#search", "decord differs")
        assert shown_paths(page) == sorted(
            path
            for path, record in samples[1].items()
            if any((one["id"], one["outcome"]) == ("decord", "differs") for one in record["loaders"])
        )
        page.click("#all")
        page.select_option("#loader", "dali-reader")
        assert "h264_variable_rate.mp4" in shown_paths(page)


def test_the_address_holds_the_filter_and_the_open_video(samples, tmp_path):
    with opened_page(samples[0], tmp_path) as page:
        page.select_option("#cause", "edit-list")
        page.click("button:text-is('h264_long_preroll.mp4')")
        link = page.url
        page.go_back()
        assert (len(shown_paths(page)), page.locator(".detail").count()) == (3, 0)
        page.go_back()
        assert len(shown_paths(page)) == len(samples[1])
        page.goto("about:blank")
        page.goto(link)
        assert (len(shown_paths(page)), page.input_value("#cause")) == (3, "edit-list")
        detail = page.text_content(".detail")
        assert "✕ hang at index 431" in detail
        assert "An edit list hides some of the stored frames." in detail


def test_the_pictures_are_of_the_index_that_the_finding_names(samples, tmp_path):
    named = finding(samples[1]["h264_open_gop.mp4"], "wrong-frame")
    with opened_page(samples[0], tmp_path) as page:
        page.click("button:text-is('h264_open_gop.mp4')")
        assert page.locator(".picture figcaption").all_text_contents()[:2] == [
            f"Expected at index {named['index']}",
            f"Returned after a seek: frame {named['returned_index']}",
        ]
        shown = page.eval_on_selector_all("img", _READ_BARCODES)
        assert shown[:2] == [named["index"], named["returned_index"]]


_READ_BARCODES = """images => images.map(image => {
    const canvas = new OffscreenCanvas(10, 36).getContext("2d");
    canvas.drawImage(image, 0, 0, 10, 36);
    const cells = canvas.getImageData(0, 34, 10, 1).data;
    return [...Array(10).keys()].reduce((sum, bit) => sum + ((cells[4 * bit] > 128) << bit), 0);
})"""


def test_it_fits_a_phone_and_names_its_corpus_and_date(samples, tmp_path):
    with opened_page(samples[0], tmp_path, width=375) as page:
        assert page.locator(".detail img").count()
        assert page.evaluate("document.documentElement.scrollWidth") <= 375
        assert re.match(rf"{re.escape(str(SAMPLES))}, checked on \d{{4}}-", page.text_content("#corpus"))


def test_paging_shows_every_row_once(corpus, tmp_path):
    root = corpus({"000.mp4": "h264_clean.mp4"})
    for number in range(1, 230):
        os.link(root / "000.mp4", root / f"{number:03}.mp4")
    check(root, "--quick", "--out", tmp_path / "run")
    with opened_page(tmp_path / "run", tmp_path) as page:
        seen = shown_paths(page)
        while page.is_enabled("#next"):
            page.click("#next")
            seen += shown_paths(page)
        assert (seen, page.text_content("#shown")) == (sorted(os.listdir(root)), "201 to 230 of 230")
        page.click("#previous")
        page.reload()
        assert shown_paths(page)[0] == "100.mp4"
        page.goto(page.url.partition("#")[0] + "#video=215.mp4")
        page.wait_for_selector("#row-215 + .detail")
