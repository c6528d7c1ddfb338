"""Each kind of fault is named correctly through the real command line."""

import cv2
import numpy as np
import pytest
from make_samples import encode
from support import SAMPLES, check, codes, finding, findings, result, stand_in, vidcheck

pytestmark = pytest.mark.xdist_group("faulty-loaders")

CLEAN = SAMPLES / "h264_clean.mp4"


def run(video, *names, flags=(), **options):
    return check(video, *flags, loaders=map(stand_in, names), **options)


@pytest.fixture(scope="module")
def clean():
    names = ["Faithful", "DropsKeyframe", "Repeats", "SpoilsBlock", "GoesBlack", "ShiftsAfterSeek", "Crashes"]
    names += ["OverstatesLength", "Rounds", "RoundsAndSpoils", "Brightens", "GivesBgr"]
    return run(CLEAN, *names, "Raises", "SortsBatches", "DropsRepeats").record


@pytest.fixture(scope="module")
def nearly_still():
    names = ["Faithful", "Rounds", "ShiftsInOrder", "ShiftsAfterSeek", "RoundsAndShifts"]
    return run(SAMPLES / "h264_nearly_still.mp4", *names).record


@pytest.fixture(scope="module")
def stalled():
    return run(CLEAN, "Hangs", "HangsOpening", "HangsClosing", "Plods", flags=["--timeout", 1.5]).record


@pytest.mark.parametrize(
    ("loader", "code", "stage", "index", "returned"),
    [
        ("DropsKeyframe", "dropped-keyframe", "order", 24, 25),
        ("Repeats", "wrong-frame", "order", 33, 32),
        ("SpoilsBlock", "pixels-diverge", "order", 50, None),
        ("RoundsAndSpoils", "pixels-diverge", "order", 50, None),
        ("GoesBlack", "pixels-diverge", "order", 9, None),
        ("ShiftsAfterSeek", "wrong-frame", "probe", 71, 70),
        ("Brightens", "pixels-diverge", "order", 0, None),
        ("OverstatesLength", "frame-count", "open", None, None),
    ],
)
def test_a_wrong_picture_is_named(clean, loader, code, stage, index, returned):
    found = finding(clean, code, loader)
    assert (found["severity"], found["basis"]) == ("error", "observed")
    assert (found["stage"], found["index"], found["returned_index"]) == (stage, index, returned)
    assert result(clean, loader)["outcome"] == "differs"


def test_a_repeat_and_a_black_frame_are_called_so(clean):
    assert "repeating" in finding(clean, "wrong-frame", "Repeats")["message"]
    assert "black" in finding(clean, "pixels-diverge", "GoesBlack")["message"]


def test_right_frames_raise_nothing(clean, nearly_still):
    for record in (clean, nearly_still):
        assert findings(record, loader="Faithful") == findings(record, loader="Rounds") == []
        assert result(record, "Faithful")["frames_identical"] == 72
        assert result(record, "Faithful")["min_psnr_db"] is None
        assert result(record, "Rounds")["outcome"] == "agrees"
        assert 48 < result(record, "Rounds")["min_psnr_db"] < 52


@pytest.mark.parametrize(("loader", "code"), [("GivesBgr", "channels-swapped")])
def test_right_frames_that_look_different_are_a_warning(clean, loader, code):
    assert [(found["code"], found["severity"]) for found in findings(clean, loader=loader)] == [
        (code, "warning")
    ]
    assert result(clean, loader)["outcome"] == "agrees"


@pytest.mark.parametrize(
    ("loader", "shift"), [("ShiftsInOrder", 1), ("ShiftsAfterSeek", -1), ("RoundsAndShifts", -1)]
)
def test_a_shift_by_one_shows_on_a_nearly_still_clip(nearly_still, loader, shift):
    found = finding(nearly_still, "wrong-frame", loader)
    assert found["returned_index"] == found["index"] + shift


def test_a_batch_must_come_in_the_order_and_number_asked_for(clean):
    assert finding(clean, "wrong-frame", "SortsBatches")["stage"] == "probe"
    assert "asked for 4 frames" in finding(clean, "loader-error", "DropsRepeats")["message"]


@pytest.fixture(scope="module")
def slight_motion(tmp_path_factory):
    """Sharp colours, which every conversion renders differently, under a small dot that jumps about."""
    generator = np.random.default_rng(0)
    scene = np.kron(generator.integers(2, size=(24, 32, 3)) * 200 + 20, np.ones((6, 6, 1))).astype(np.uint8)
    places = generator.integers((20, 20), (170, 120), size=(40, 2)).tolist()
    pictures = [cv2.circle(scene.copy(), place, 2, (255, 255, 255), -1) for place in places]
    video = encode(tmp_path_factory.mktemp("slight") / "dot.mp4", pictures, crf=12)
    return run(video, "Halves", "HalvesAndShifts", "HalvesAndFreezes").record


@pytest.mark.slow
def test_an_altered_picture_cannot_hide_that_it_is_its_neighbour(slight_motion):
    assert result(slight_motion, "Halves")["outcome"] == "agrees"
    shifted = finding(slight_motion, "wrong-frame", "HalvesAndShifts")
    assert shifted["returned_index"] == shifted["index"] - 1
    assert finding(slight_motion, "wrong-frame", "HalvesAndFreezes")["returned_index"] == 0


def test_the_nearly_still_clip_would_pass_a_psnr_threshold(nearly_still):
    assert result(nearly_still, "ShiftsInOrder")["min_psnr_db"] > 35


def test_a_crash_names_its_frame_and_repeats(clean):
    found = finding(clean, "crash", "Crashes")
    assert (found["stage"], found["index"], found["repeats"]) == ("order", 40, True)
    assert "SIGSEGV" in found["message"]


def test_an_error_keeps_its_text(clean):
    assert "the seek went wrong" in finding(clean, "loader-error", "Raises")["message"]
    assert result(clean, "Raises")["outcome"] == "error"


@pytest.mark.slow
def test_a_crash_that_does_not_repeat_says_so(tmp_path):
    record = run(CLEAN, "CrashesOnce", env={"CRASH_MARKER": str(tmp_path / "crashed")}).record
    assert finding(record, "crash")["repeats"] is False


@pytest.mark.parametrize(
    ("loader", "stage", "index"),
    [("Hangs", "order", 30), ("HangsOpening", "open", None), ("HangsClosing", "close", None)],
)
@pytest.mark.slow
def test_a_hang_names_its_stage(stalled, loader, stage, index):
    found = finding(stalled, "hang", loader)
    assert (found["stage"], found["index"], found["repeats"]) == (stage, index, True)
    assert result(stalled, loader)["outcome"] == "hang"


@pytest.mark.slow
def test_a_slow_loader_is_no_hang(stalled):
    assert result(stalled, "Plods")["outcome"] == "agrees"


@pytest.mark.slow
def test_a_failing_machine_leaves_the_video_unchecked():
    outcome = run(
        CLEAN,
        "RunsOutOfMemory",
        "LosesStorage",
        "BrokenMachine",
        "Grows",
        env={"VIDCHECK_WORKER_MEMORY_MB": "500"},
    )
    assert (outcome.code, outcome.record["status"]) == (3, "unchecked")
    assert {entry["outcome"] for entry in outcome.record["loaders"]} == {"unavailable"}
    assert "no licence server" in finding(outcome.record, "not-checked", "BrokenMachine")["message"]
    assert "limit of 500 MB" in finding(outcome.record, "not-checked", "Grows")["message"]


def test_chatter_never_reaches_the_terminal():
    outcome = vidcheck("check", CLEAN, "--loader", stand_in("Chatters"))
    assert outcome.code == 0
    assert "noise" not in outcome.out + outcome.err


@pytest.mark.slow
def test_min_psnr_is_an_extra_floor():
    outcome = run(CLEAN, "Rounds", flags=["--min-psnr", 60])
    assert (outcome.code, codes(outcome.record, "error")) == (1, {"pixels-diverge"})


def test_an_option_reaches_the_loader_and_a_mistyped_one_is_refused():
    record = run(CLEAN, "TakesOption", flags=["--loader-option", "shift=2"]).record
    assert finding(record, "wrong-frame")["returned_index"] == 69
    refused = run(CLEAN, "TakesOption", flags=["--loader-option", "shfit=2"])
    assert refused.code == 2
    assert "shfit" in refused.err
