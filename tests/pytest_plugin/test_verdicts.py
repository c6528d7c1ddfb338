"""What the plugin makes of records, without running a loader."""

import pytest
from msgspec.structs import replace

from vidcheck.commands.diff.behaviour import common_part
from vidcheck.commands.diff.upgrade import Upgrade
from vidcheck.pytest_plugin.tally import Tally, attempts_in
from vidcheck.pytest_plugin.verdict import behaviours, departures, gpu_remarks, lost_checks
from vidcheck.results.records import Finding, LoaderResult, Record, not_checked, with_findings

READER, EXPERIMENTAL = "dali-reader", "dali-experimental"


def record_of(outcomes, *findings, gpu=None, version="2.0.0"):
    device = "gpu" if gpu else "cpu"
    results = tuple(
        LoaderResult(
            id=key, name=key.partition("@")[0], version=version, device=device, gpu=gpu, outcome=outcome
        )
        for key, outcome in outcomes.items()
    )
    lacks = [not_checked("no way", loader=one.id) for one in results if one.outcome == "unavailable"]
    return with_findings(Record(path="a.mp4", status="ok", loaders=results), [*findings, *lacks])


def idle(*records):
    tally = Tally()
    for record in records:
        tally.add(attempts_in(record, "dali"))
    return list(tally.idle_loaders())


def test_each_member_of_a_family_must_check_some_video():
    half = record_of({READER: "unavailable", EXPERIMENTAL: "agrees"})
    assert idle(half) == [READER]
    assert idle(half, record_of({READER: "differs", EXPERIMENTAL: "unavailable"})) == []
    assert idle(record_of({READER: "unsupported"})) == [READER]


def test_a_file_that_reached_no_loader_is_no_check_of_one():
    unreadable = record_of({}, Finding(code="unreadable", severity="error"))
    unreached = record_of({}, not_checked("the storage failed"))
    assert (idle(unreadable), idle(unreached)) == ([], ["dali"])
    assert idle(unreadable, record_of({READER: "unavailable"})) == [READER]
    assert idle(unreached, record_of({READER: "agrees"})) == []


def test_every_way_to_lose_a_check_is_seen():
    both = record_of({READER: "agrees", EXPERIMENTAL: "agrees"}, gpu="A")
    known = behaviours(both, "dali")
    assert lost_checks(both, "dali", known) == []
    without_gpu = record_of({EXPERIMENTAL: "agrees"})
    assert lost_checks(without_gpu, "dali", known) == [
        f"{READER}: the baseline has it as checked, and it did not run"
    ]
    unstable = known | {READER: replace(known[READER], outcome=None, unstable=True)}
    assert lost_checks(without_gpu, "dali", unstable)
    assert lost_checks(record_of({}, not_checked("the storage failed")), "dali", known)
    newer = record_of({f"{READER}@2.4.0": "unavailable"}, version="2.4.0")
    assert lost_checks(newer, f"{READER}@2.4.0", known)
    assert lost_checks(newer, f"{READER}@2.4.0", {}) == []


def test_another_gpu_is_said_and_fails_nothing_by_itself():
    known = behaviours(record_of({READER: "agrees"}, gpu="A"), READER)
    other = record_of({READER: "agrees"}, gpu="B")
    assert departures(other, READER, known) == []
    assert list(gpu_remarks(other, READER, known)) == [
        f"{READER} ran on B, but its baseline was recorded on A"
    ]
    hangs = record_of({READER: "hang"}, Finding(code="hang", severity="error", loader=READER), gpu="B")
    assert departures(hangs, READER, known)[-1] == f"{READER}: the GPU was A, and is B"
    unnamed = {READER: replace(known[READER], gpu=None)}
    assert departures(hangs, READER, unnamed) == [
        f"{READER}: new fault: hang",
        f"{READER}: the GPU was not recorded, and is B",
    ]
    assert list(gpu_remarks(other, READER, unnamed)) == [
        f"{READER} ran on B, and its baseline does not say on which GPU it was recorded"
    ]


def failing(code, outcome, version="1.35.0", index=0):
    found = Finding(code=code, severity="error", stage="order", index=index, loader=READER)
    return record_of({READER: outcome}, found, version=version)


@pytest.mark.parametrize("names_its_faults", [True, False], ids=["today", "before 0.4"])
def test_an_unstable_entry_excuses_only_what_that_release_was_seen_to_do(names_its_faults):
    entry = common_part(
        [behaviours(failing("loader-error", "error", index=i), READER)[READER] for i in (1, 2)]
    )
    known = {READER: entry if names_its_faults else replace(entry, faults=())}
    assert entry.unstable
    assert departures(failing("loader-error", "error", index=9), READER, known) == []
    assert departures(record_of({READER: "agrees"}), READER, known) == []
    assert departures(failing("loader-error", "error", "2.0.0"), READER, known)
    for code in ("wrong-frame", "pixels-diverge", "hang"):
        assert departures(failing(code, "differs"), READER, known) == [f"{READER}: new fault: {code}"]


def test_the_summary_puts_a_failure_that_went_silent_first():
    right, upgrade = record_of({READER: "agrees"}), Upgrade(READER, READER)
    videos = {
        "cured": (failing("hang", "hang"), right),
        "new": (right, failing("crash", "crash", "2.0.0")),
        "right": (right, right),
        "same": (failing("hang", "hang"), failing("hang", "hang", "2.0.0")),
        "silent": (failing("unsupported", "unsupported"), failing("wrong-frame", "differs", "2.0.0")),
    }
    for path, records in videos.items():
        upgrade.add(path, *(behaviours(record, READER)[READER] for record in records))
    assert list(upgrade.lines()) == [
        "From dali-reader 1.35.0 to 2.0.0",
        "  Loud before, and now silently wrong, 1 video: silent (unsupported, now wrong-frame)",
        "  New failures, 1 video: new (crash)",
        "  Cured, 1 video: cured (hang)",
        "  Fail in both, 1 video: same (hang)",
        "  Right in both, 1 video",
    ]
