"""What each kind of finding means, also when an earlier release stored it."""

import json

import pytest
from msgspec.structs import replace

from vidcheck.results.assessment import Blame, Blocker, Cure, assess
from vidcheck.results.catalogue import Group, catalogue
from vidcheck.results.records import Finding, damage_of, not_checked
from vidcheck.results.stored_records import read_record
from vidcheck.system.placeholder_files import pointer_or_page


def error(code, **fields):
    return Finding(code=code, severity="error", **fields)


def warning(code, **fields):
    return Finding(code=code, severity="warning", **fields)


SEEN = {"loader": "decord", "stage": "probe"}
FORECAST = {"loader": "dali-legacy", "stage": "forecast", "basis": "predicted"}
WRONG_FRAME = error("wrong-frame", **SEEN)
POINTER = damage_of(pointer_or_page(b"version https://git-lfs.github.com/spec/v1"))


@pytest.mark.parametrize(
    ("finding", "meaning"),
    [
        (WRONG_FRAME, "LOADER_ON_FILE ERROR NEW_FILE failure"),
        (replace(WRONG_FRAME, is_loaders_own=True), "LOADER_ITSELF ERROR OTHER_LOADER failure"),
        (replace(WRONG_FRAME, cause="loader-release"), "LOADER_ON_FILE ERROR NEWER_LOADER failure"),
        (replace(WRONG_FRAME, blames_arithmetic=True), "LOADER_ON_FILE ERROR TRUE_RATE failure"),
        (replace(WRONG_FRAME, severity="note", ignored="error"), "LOADER_ON_FILE - NONE -"),
        (error("loader-error", cause="too-short", **SEEN), "LOADER_ON_FILE ERROR NONE -"),
        (warning("hang", **FORECAST), "LOADER_ON_FILE PREDICTED NEW_FILE failure"),
        (warning("frame-count", **FORECAST), "LOADER_ON_FILE - NEW_FILE failure"),
        (warning("wrong-frame", basis="predicted", stage="probe"), "FILE PREDICTED TRUE_RATE failure"),
        (warning("slow", **SEEN), "LOADER_ON_FILE - NEW_FILE -"),
        (warning("wrong-matrix", loader="decord"), "LOADER_ON_FILE - NONE -"),
        (error("truncated", stage="scan"), "FILE ERROR FRESH_COPY failure"),
        (POINTER, "FILE ERROR ACCESS failure"),
        (warning("too-short", stage="scan"), "FILE TOO_SHORT NONE -"),
        (Finding(code="too-short", severity="note", stage="scan"), "FILE - NONE -"),
        (error("clip-range"), "LABELS ERROR OTHER_LABELS failure"),
        (warning("clip-range"), "LABELS - OTHER_LABELS -"),
        (warning("dali-row"), "LABELS NO_SAMPLE OTHER_LABELS -"),
        (warning("episode-table", is_in_doubt=True), "LABELS IN_DOUBT OTHER_LABELS -"),
        (not_checked("out of memory", loader="decord"), "MACHINE UNCHECKED CHECK_AGAIN -"),
        (error("of-a-later-release"), "FILE ERROR NONE failure"),
    ],
)
def test_the_meaning_of(finding, meaning):
    blame, blocker, cure, failure = meaning.split()
    found = assess(finding)
    assert (found.blame, found.cure, found.is_failure) == (Blame[blame], Cure[cure], failure != "-")
    assert (found.blocker, found.blocks_training) == (Blocker.__members__.get(blocker), blocker != "-")


def test_accepted_damage_is_still_lost_data():
    assert assess(Finding(code="truncated", severity="note", ignored="error")).is_lost_data


def test_the_words_of_a_finding_decide_nothing():
    worded = error("unreadable", message=POINTER.message, details={"on_known_clip": True})
    assert assess(worded) == assess(error("unreadable"))


def test_each_group_with_a_meaning_is_in_the_catalogue():
    assert set(Group) <= {entry.group for entry in catalogue().values()}


@pytest.mark.parametrize(
    ("stored", "fields"),
    [
        ({"message": "no permission to read it"}, {"is_out_of_reach": True}),
        ({"message": POINTER.message}, {"is_out_of_reach": True}),
        ({"message": "the file is empty"}, {}),
        ({"details": {"on_known_clip": True}}, {"is_loaders_own": True}),
        ({"details": {"index_from": "round(time * fps)"}}, {"blames_arithmetic": True}),
        ({"details": {"spoiling_reads": ["3:9"]}}, {"spoils_reader": True}),
        ({"details": {"episode": 0, "obstacle": "a.parquet"}}, {"episode": 0, "is_obstacle": True}),
        ({"details": {"in_doubt": True}}, {"is_in_doubt": True}),
        ({"details": {"episodes": []}}, {"confined_to": ()}),
        ({"details": {"unfit_size": [16, 8]}}, {"unfit_size": (16, 8)}),
    ],
)
def test_a_finding_of_an_earlier_release_gets_its_fields(stored, fields):
    finding = {"code": "unreadable", "severity": "error", **stored}
    line = json.dumps({"path": "a.mp4", "status": "error", "findings": [finding]}).encode()
    assert read_record(line).findings == (Finding(**finding, **fields),)
