"""The page, as a reader uses it. One browser serves all tests, and most records are made up."""

import os
import re
import shutil

import pytest
from browser import opened_page, shown_paths, started_chromium, write_page, write_run
from msgspec.structs import replace
from support import SAMPLES, check, finding, vidcheck

from vidcheck.reports.page import details, table
from vidcheck.results.evidence import Evidence, write_evidence
from vidcheck.results.manifests import Together
from vidcheck.results.records import (
    MIX,
    Episodes,
    FileInfo,
    Finding,
    Fix,
    LoaderResult,
    Record,
    Speed,
    VideoInfo,
    not_checked,
    with_findings,
)
from vidcheck.results.settings import Settings

pytestmark = [pytest.mark.browser, pytest.mark.xdist_group("page")]

MARKUP = "<img src=x onerror=document.title='run'><!--<script>&amp;'\" `index`.mp4"
CURE = Fix(command=("ffmpeg", "-i", "it's.mp4", "out.mp4"), lossless=False)


def fault(code, loader=None, severity="error", **fields):
    return Finding(code=code, severity=severity, loader=loader, **fields)


def video(path, *findings, fast="agrees", careful="agrees", evidence=None, **fields):
    """Returns the record of a video that two loaders have read, with these outcomes."""
    results = tuple(
        LoaderResult(
            id=name,
            name=name,
            outcome=outcome,
            speed=Speed(frames=frames, frames_seconds=1),
            evidence=evidence if name == "fast" else None,
        )
        for name, outcome, frames in (("fast", fast, 2000), ("careful", careful, 300))
    )
    info = VideoInfo(codec="h264", width=64, height=64)
    record = Record(
        path=path, status="ok", frames=9, file=FileInfo(digest="0"), video=info, loaders=results, **fields
    )
    return with_findings(record, findings)


def made_up_records():
    wrong = fault("wrong-frame", "fast", cause="edit-list", message="it said `vidcheck fix`")
    hang = fault("hang", "fast", cause="edit-list")
    predicted = fault("hang", "dali-reader", "warning", basis="predicted", cause="variable-frame-rate")
    return [
        *(video(f"class {number % 30}/clip {number}.mp4") for number in range(210)),
        *(video(f"hung {number}.mp4", hang, wrong, fast="hang", fix=CURE) for number in range(9)),
        *(video(f"shifted {number}.mp4", wrong, fast="differs", fix=CURE) for number in range(2)),
        video(MARKUP, wrong, fast="differs", fix=CURE),
        video("</script>\x01.mp4", fault("wrong-matrix", "careful", "warning")),
        video(os.fsdecode(b"caf\xe9 error.mp4")),
        video("cut.mp4", fault("truncated"), fault("wrong-frame", "careful"), careful="differs", fix=CURE),
        video("forecast.mp4", predicted, fix=CURE),
        video("in doubt.mp4", not_checked("look with `vidcheck inspect --dump` at `a b`")),
        video("no memory.mp4", not_checked("out of memory", loader="careful"), careful="unavailable"),
    ]


@pytest.fixture(scope="module")
def chromium():
    with started_chromium() as context:
        yield context


@pytest.fixture(scope="module")
def made_up_run(tmp_path_factory):
    mix = with_findings(Record(kind=MIX, path="two sizes", status="ok"), [fault("hang", "careful")])
    return write_run(
        tmp_path_factory.mktemp("page") / "run",
        made_up_records(),
        together=Together((mix,), ()),
        remarks=("Passed over `notes` <b>.",),
        unread_rows=2,
    )


@pytest.fixture(scope="module")
def made_up_tab(chromium, made_up_run):
    with opened_page(chromium, write_page(made_up_run)) as page:
        yield page


@pytest.fixture
def page(made_up_tab):
    """The page of the made-up run, untouched."""
    made_up_tab.set_viewport_size({"width": 1280, "height": 720})
    return load(made_up_tab, "")


@pytest.fixture(scope="module")
def real(chromium, tmp_path_factory):
    folder = tmp_path_factory.mktemp("real")
    (root := folder / "corpus").mkdir()
    for name in ("h264_transport_stream.ts", "h264_long_preroll.mp4", "h264_open_gop.mp4"):
        shutil.copy(SAMPLES / name, root)
    checked = check(root, "--out", folder / "run", "--timeout", 3, loaders=["decord"])
    with opened_page(chromium, write_page(folder / "run")) as page:
        yield page, checked.records


def load(page, fragment):
    """Opens the page afresh, as a link from elsewhere does."""
    url = page.url.partition("#")[0]
    page.goto("about:blank")
    page.goto(url + fragment)
    return page


def texts(page, selector):
    return [" ".join(text.split()) for text in page.locator(selector).all_text_contents()]


def total_shown(page):
    shown = page.text_content("#top-pager .shown")
    return 0 if shown == "none" else int(shown.split()[-1].replace(",", ""))


def is_in_view(page, selector):
    box = page.locator(selector).bounding_box()
    return box["y"] > -1 and box["y"] + box["height"] < page.viewport_size["height"] + 1


def focused(page):
    return page.evaluate("document.activeElement.id || document.activeElement.textContent")


_CLICK_EACH_COUNT = """links => links.map(link => {
    link.click();
    const rows = document.querySelector("#top-pager .shown").textContent.split(" ").pop();
    return {address: link.hash, count: link.textContent, rows, isCurrent: link.ariaCurrent === "true"};
})"""


def checked_counts(page):
    """Returns how many counts the page has, once each has been seen to lead to that many rows."""
    clicked = page.eval_on_selector_all("a.count", _CLICK_EACH_COUNT)
    assert [one for one in clicked if one["count"] != one["rows"] or not one["isCurrent"]] == []
    return len(clicked)


def test_each_count_shows_that_many_rows(page, real):
    assert checked_counts(page) > 20
    assert checked_counts(real[0]) > 8


def test_the_first_screen_says_what_the_terminal_does(page, made_up_run):
    line, command = page.text_content("h1"), page.text_content("#next-command code")
    assert line.startswith("Ready to train on: 212 of 230 videos") and command.endswith("--format good")
    assert {line, f"Next: {command}"} <= set(vidcheck("report", made_up_run).out.splitlines())
    assert is_in_view(page, "#next-command") and is_in_view(page, "#prospects")
    assert re.match(r"2 not checked .* Without a row: 2 more\.", texts(page, "#prospects tr")[-1])
    assert texts(page, "#statuses th") == ["error", "warning", "unchecked", "ok"]
    assert all(meaning.endswith(".") for meaning in texts(page, "#statuses td:last-child"))
    assert page.text_content("#corpus").startswith("/no/such/corpus, checked on 2001-")


def test_loaders_are_ranked_and_each_fault_is_counted(page):
    assert texts(page, "#loaders tr") == [
        "careful right on 225 of 228 300 frames/s 1 faulty 2 not checked 1 wrong-matrix 1 wrong-frame 1 hang",
        "fast right on 215 of 228 2,000 frames/s 12 faulty 1 not checked 12 wrong-frame 9 hang",
        "dali-reader did not run 1 hang (predicted)",
    ]


def test_a_finding_with_a_loader_never_matches_another_loaders(page):
    page.select_option("#finding", "wrong-frame")
    assert total_shown(page) == 13
    page.select_option("#loader", "careful")
    assert shown_paths(page) == ["cut.mp4"]
    page.select_option("#finding", "hang")
    page.select_option("#loader", "dali-reader")
    assert shown_paths(page) == ["forecast.mp4"]


def test_a_video_has_one_next_step_and_it_comes_first(page):
    load(page, "#video=cut.mp4")
    assert page.text_content(".detail td > :first-child").startswith("Next step: Get a fresh copy")
    assert not re.search("vidcheck fix|ffmpeg", page.text_content(".detail"))
    page.click("button:text-is('hung 0.mp4')")
    assert texts(page, ".detail td > :first-child code") == ["vidcheck fix"]
    page.click(".by-hand summary")
    page.click(".by-hand .copy")
    assert page.evaluate("navigator.clipboard.readText()") == "ffmpeg -i 'it'\"'\"'s.mp4' out.mp4"


def test_only_vidchecks_own_backticks_are_code_and_no_name_is_markup(page):
    assert shown_paths(page)[0] == MARKUP
    assert texts(page, ".finding") == ["wrong-frame [fast]: it said `vidcheck fix`"]
    assert texts(page, "#remarks code") == ["vidcheck inspect --dump"]
    assert "Passed over `notes` <b>." in texts(page, "#remarks li")
    assert "`" not in page.text_content(".meanings") + page.text_content("#prospects")
    assert (page.title(), page.locator("img").count()) == ("vidcheck: /no/such/corpus", 0)
    page.click("#causes a:text-is('wrong-matrix')")
    assert shown_paths(page) == [r"</script>\x01.mp4"]


def test_the_address_is_bare_until_it_holds_a_choice(page):
    assert ("#" in page.url, page.evaluate("scrollY"), page.locator(".detail").count()) == (False, 0, 1)
    page.select_option("#cause", "edit-list")
    page.click("button:text-is('hung 3.mp4')")
    assert page.url.endswith("#cause=edit-list&video=hung+3.mp4")
    page.go_back()
    assert (total_shown(page), page.locator(".detail").count()) == (12, 0)
    page.go_back()
    assert (total_shown(page), "#" in page.url) == (229, False)


def test_an_opened_video_comes_into_view(page):
    last = page.locator("button:text-is('hung 8.mp4')")
    page.select_option("#status", "error")
    last.evaluate("button => button.scrollIntoView({block: 'end'})")
    last.click()
    assert is_in_view(page, ".detail") and focused(page) == "hung 8.mp4"
    # A link is followed whatever its page and its filters say, in an open tab as in a new one.
    fragment = "#status=error&page=0&video=class+29/clip+209.mp4"
    page.goto(page.url.partition("#")[0] + fragment)
    page.wait_for_selector(".step:has-text('ready to train on')")
    assert is_in_view(page, ".detail") and focused(page) == "class 29/clip 209.mp4"
    load(page, fragment)
    assert is_in_view(page, ".detail") and focused(page) == "class 29/clip 209.mp4"
    assert load(page, "#video=gone.mp4").text_content("#not-found") == "This page has no row named gone.mp4."


def test_focus_follows_a_filter_and_every_active_filter_shows(page):
    page.press("#causes a:text-is('edit-list')", "Enter")
    assert (focused(page), is_in_view(page, "#filters")) == ("results", True)
    assert texts(page, ".chip") == ["cause: edit-list", "severity: error"]
    load(page, "#status=ok&video=class+9/clip+9.mp4")
    assert is_in_view(page, ".chip") and is_in_view(page, ".detail")
    load(page, "#cause=edit-list&loader=other")
    assert (texts(page, ".chip"), total_shown(page)) == (["cause: edit-list", "loader: other"], 0)
    page.click("[data-remove=loader]")
    assert (texts(page, ".chip"), total_shown(page), focused(page)) == (["cause: edit-list"], 12, "results")


def test_the_name_filter_matches_the_text_as_typed(page):
    page.fill("#search", "Class 3")
    assert shown_paths(page) == [f"class 3/clip {number}.mp4" for number in range(3, 210, 30)]
    page.fill("#search", "error")
    assert shown_paths(page) == [MARKUP, r"caf\xe9 error.mp4"]


def test_both_pagers_show_every_row_once_in_the_order_of_its_numbers(page):
    load(page, "#name=class&sort=path")
    seen = shown_paths(page)
    while page.is_enabled("#bottom-pager .next"):
        page.click("#bottom-pager .next")
        assert is_in_view(page, "#items tbody tr:first-child")
        seen += shown_paths(page)
    in_order = sorted((number % 30, number) for number in range(210))
    assert seen == [f"class {folder}/clip {number}.mp4" for folder, number in in_order]
    page.click("#top-pager .previous")
    page.reload()
    assert texts(page, ".shown") == ["101 to 200 of 210"] * 2
    page.click("[data-sort=path]")
    assert shown_paths(page)[0] == seen[-1]


def test_a_lerobot_page_leads_with_episodes(chromium, tmp_path):
    episodes = Episodes(dataset="/no/such/corpus", cameras=2, indices=tuple(range(12)))
    drift = fault("episode-timestamps", episode=10, cause="table-drift")
    records = [
        video("top.mp4", drift, episodes=episodes),
        video("wrist.mp4", drift, fault("corrupt-frames", episode=2), episodes=episodes),
    ]
    with opened_page(chromium, write_page(write_run(tmp_path / "run", records))) as page:
        assert page.text_content("h1").startswith("Ready to train on: 10 of 12 episodes;")
        assert shown_paths(page)[:3] == ["episode 2", "episode 10", "episode 0"]
        assert texts(page, "td.prospect")[:3] == ["needs a fresh copy", "unfit", "ready"]
        page.click("#causes a:text-is('table-drift')")
        assert shown_paths(page) == ["episode 10"]
        load(page, "").click(".videos a:text-is('top.mp4')")
        page.wait_for_selector(".step:has-text('Leave out its bad episodes')")
        assert shown_paths(page) == ["top.mp4", "wrist.mp4"]
        assert checked_counts(page) > 8


def test_past_its_size_limits_a_page_keeps_every_row_count_and_next_step(chromium, tmp_path, monkeypatch):
    monkeypatch.setattr(details, "_EVIDENCE_BYTES", 1)
    monkeypatch.setattr(details, "_DETAIL_BYTES", 1000)
    colours = video("", fault("wrong-matrix", "careful", "warning"))
    run = write_run(
        tmp_path / "run",
        [
            *(replace(colours, path=f"a{number}.mp4") for number in range(5010)),  # more than a block of rows
            *(_with_evidence(tmp_path / "evidence", f"b{number:02}.mp4") for number in range(20)),
        ],
    )
    shutil.copytree(tmp_path / "evidence", run, dirs_exist_ok=True)
    with opened_page(chromium, write_page(run)) as page:
        assert "some rows lack their pictures" in page.text_content("#remarks")
        assert (total_shown(page), checked_counts(page) > 5) == (5030, True)
        page.click("#all")
        # The warnings came first, and left room for errors.
        for path, parts in {"b00.mp4": [1, 1, 0], "b01.mp4": [1, 0, 1], "b19.mp4": [0, 0, 1]}.items():
            page.dispatch_event(f"button:text-is('{path}')", "click")
            assert [page.locator(part).count() for part in (".finding", ".plot", ".left-out")] == parts
            assert page.text_content(".step").startswith("Next step: Run vidcheck fix")


def _with_evidence(run, path):
    evidence = Evidence(frames=9, in_order=[(0, None), (8, 20.0)], keyframes=[0], probes=[8], wrong_probes=[])
    stored = write_evidence(str(run), path, "fast", evidence, [])
    return video(path, fault("wrong-frame", "fast"), fast="differs", evidence=stored, fix=CURE)


def test_the_plot_marks_hangs_and_seeks_that_are_wrong_as_in_order(real):
    page, records = real
    load(page, "#video=h264_long_preroll.mp4")
    assert "✕ hang at index 431" in page.text_content(".detail")
    in_order = [one for one in records["h264_transport_stream.ts"]["findings"] if one["stage"] == "order"]
    assert "wrong-frame" in [one["code"] for one in in_order]
    load(page, "#video=h264_transport_stream.ts")
    assert page.locator("circle.wrong-as-in-order").count()
    load(page, "#video=h264_open_gop.mp4")  # which is right in order
    assert (page.locator("circle.wrong").count() > 0, page.locator(".wrong-as-in-order").count()) == (True, 0)


def test_the_pictures_are_of_the_index_that_the_finding_names(real):
    page, records = real
    named = finding(records["h264_open_gop.mp4"], "wrong-frame")
    load(page, "#video=h264_open_gop.mp4")
    assert texts(page, ".picture figcaption")[:2] == [
        f"Expected at index {named['index']}",
        f"Returned after a seek: frame {named['returned_index']}",
    ]
    assert page.eval_on_selector_all("img", _READ_BARCODES)[:2] == [named["index"], named["returned_index"]]


_READ_BARCODES = """images => images.map(image => {
    const canvas = new OffscreenCanvas(10, 36).getContext("2d");
    canvas.drawImage(image, 0, 0, 10, 36);
    const cells = canvas.getImageData(0, 34, 10, 1).data;
    return [...Array(10).keys()].reduce((sum, bit) => sum + ((cells[4 * bit] > 128) << bit), 0);
})"""


def test_it_fits_a_phone(page, real):
    for tab in (page, load(real[0], "")):
        tab.set_viewport_size({"width": 375, "height": 720})
        assert tab.evaluate("document.documentElement.scrollWidth") <= 375
    assert real[0].locator(".detail img").count()


def test_after_a_scan_the_page_says_what_the_terminal_does(chromium, tmp_path):
    scanned = Record(path="a.mp4", status="ok", file=FileInfo(digest="0"))
    records = [with_findings(scanned, [fault("not-decoded", severity="note")])]
    run = write_run(tmp_path / "run", records, settings=Settings(quick=True), full_command=("check", "v"))
    with opened_page(chromium, write_page(run)) as page:
        assert texts(page, "h1") == ["Ready to train on: not known until the videos are decoded."]
        assert "vidcheck check --out" in page.text_content("#next-command code")
        assert not page.locator("#prospects").count()


def test_the_top_pager_skips_no_row_and_back_returns_to_the_place(page):
    page.evaluate("scrollTo(0, document.body.scrollHeight - 2000)")
    place = page.evaluate("scrollY")
    page.evaluate("document.querySelector('#top-pager .next').click()")
    assert is_in_view(page, "#items tbody tr:first-child")
    page.go_back()
    page.wait_for_function(f"() => scrollY === {place}")


def test_no_width_makes_the_page_scroll_sideways(page):
    for width in (861, 900, 974, 1001, 1024):
        page.set_viewport_size({"width": width, "height": 720})
        assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_a_warning_has_its_advice_and_each_code_and_filter_its_meaning(page):
    load(page, "#cause=wrong-matrix&severity=warning")
    assert page.input_value("#severity") == "warning" and page.is_visible("#filter-meanings")
    assert page.get_attribute("#items td.cause abbr", "title")
    page.click("#items td.path button")
    assert texts(page, ".step")[0].startswith("Next step: You can train on it. ")


def test_a_mendable_video_copies_the_command_that_its_step_names(chromium, tmp_path):
    (root := tmp_path / "corpus").mkdir()
    shutil.copy(SAMPLES / "h264_open_gop.mp4", root)
    check(root, "--out", tmp_path / "run", loaders=["decord"])
    with opened_page(chromium, write_page(tmp_path / "run")) as page:
        page.click(".detail .copy >> visible=true")
        page.wait_for_selector("text=Copied")
        assert page.evaluate("navigator.clipboard.readText()").startswith("vidcheck fix ")


def test_the_first_tab_stop_skips_to_the_table(page):
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    assert page.evaluate("document.activeElement.id") == "results"


def test_no_ring_lies_under_a_dot(real):
    page = load(real[0], "#video=h264_transport_stream.ts")
    ring, dot = (float(page.get_attribute(f"circle.{name}", "cy")) for name in ("wrong-as-in-order", "wrong"))
    assert abs(ring - dot) > 5


def test_a_long_table_keeps_its_totals_and_bad_rows_and_says_what_it_leaves_out(
    chromium, tmp_path, monkeypatch
):
    monkeypatch.setattr(table, "MAX_GOOD_ROWS", 2)
    records = [*(video(f"{name}.mp4") for name in "abcd"), video("z.mp4", fault("truncated"))]
    with opened_page(chromium, write_page(write_run(tmp_path / "run", records))) as page:
        assert (shown_paths(page), "4 of 5" in page.text_content("h1")) == (["z.mp4", "a.mp4", "b.mp4"], True)
        assert "2 rows that are ok and have no fault: those from c.mp4 on" in texts(page, ".rows-left-out")[0]
