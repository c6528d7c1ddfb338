"""A video that was only scanned shows its risky traits, as what to decode next."""

from support import vidcheck

from vidcheck.reports.summary import risks_of
from vidcheck.results.records import NOT_DECODED, Finding, Record, with_findings


def test_quick_names_the_videos_to_decode_next(corpus, tmp_path):
    root, run = corpus("h264_edit_list.mp4", "h264_clean.mp4", "h264_rotated.mp4"), tmp_path / "run"
    outcome = vidcheck("check", root, "--quick", "--loader", "pyav", "--jobs", 1, "--out", run)
    assert (outcome.code, outcome.out.splitlines()[0]) == (0, "Risky traits: decode these next")
    assert "h264_edit_list.mp4: an edit list hides 10 of 72 frames" in outcome.out
    assert not any(word in outcome.out for word in ("h264_clean", "h264_rotated", "error", "warning"))
    page = vidcheck("report", run, "--format", "html").out
    assert "#cause=edit-list&amp;severity=note" in page and '["note","edit-list"]' in page


def test_what_was_decoded_or_is_reported_anyway_is_no_risk():
    def risks(*findings):
        trait = Finding(code="edit-list", severity="note")
        return list(risks_of(with_findings(Record(path="a", status="ok"), [trait, *findings])))

    scanned = Finding(code=NOT_DECODED, severity="note")
    assert (risks(scanned), risks()) == (["edit-list"], [])
    assert (
        risks(scanned, Finding(code="hang", severity="warning", basis="predicted", cause="edit-list")) == []
    )
    assert risks(scanned, Finding(code="truncated", severity="error")) == []
