"""Bad input gives a finding or one line, and the run goes on."""

import os
import shutil
import socket

import pytest
from support import SAMPLES, check, codes, finding, vidcheck

from vidcheck.errors import BadFileError
from vidcheck.media.opening import regular_file
from vidcheck.results.assessment import assess
from vidcheck.results.records import damage_of

NOT_UTF8 = os.fsdecode(b"caf\xe9.mp4")


@pytest.mark.slow
def test_each_bad_file_gets_a_record_and_odd_names_work(corpus):
    odd_names = ["-rf.mp4", NOT_UTF8, "two words.MP4", "new\nline.mp4", "concat:a|b.mp4", "%03d.mp4"]
    root = corpus("error_page.mp4", dict.fromkeys(odd_names, "h264_clean.mp4"))
    (root / "empty.mp4").touch()
    (root / "dangling.mp4").symlink_to("nowhere")
    (root / "loop.mp4").symlink_to("loop.mp4")
    (root / "again").symlink_to(".")
    os.mkfifo(root / "pipe.mp4")
    records = check(root, loaders=["dali", "decord", "opencv", "pyav"]).records
    assert [records[name]["status"] for name in odd_names] == ["ok"] * len(odd_names)
    reasons = {"error_page": "HTML", "empty": "empty", "dangling": "nowhere", "loop": "loop", "pipe": "pipe"}
    for stem, reason in reasons.items():
        assert reason in finding(records[f"{stem}.mp4"], "unreadable")["message"]
    assert len(records) == len(odd_names) + len(reasons)


def test_odd_names_stay_text_in_the_terminal(corpus):
    root = corpus({NOT_UTF8: "error_page.mp4", "\x1b[2Jclear.mp4": "error_page.mp4"})
    printed = vidcheck("check", root, "--quick").out
    assert r"caf\xe9.mp4" in printed
    assert r"\x1b[2Jclear.mp4" in printed


def test_no_permission_is_a_finding(monkeypatch):
    def refuse(*_):
        raise PermissionError(13, "Permission denied")

    monkeypatch.setattr(os, "open", refuse)  # root may read anything
    with pytest.raises(BadFileError, match="no permission") as raised:
        regular_file(str(SAMPLES / "h264_clean.mp4"))
    assert not assess(damage_of(raised.value)).is_lost_data


@pytest.mark.slow
def test_a_playlist_leads_no_decoder_to_another_file_or_to_the_network(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as server:
        address = f"http://127.0.0.1:{server.getsockname()[1]}/a.ts"
        shutil.copy(SAMPLES / "h264_transport_stream.ts", tmp_path / "other.bin")
        (tmp_path / "concat.mp4").write_text("ffconcat version 1.0\nfile other.bin\n")
        playlist = "#EXTM3U\n#EXT-X-TARGETDURATION:3\n#EXTINF:3,\n{}\n#EXT-X-ENDLIST\n"
        (tmp_path / "remote.mp4").write_text(playlist.format(address))
        (tmp_path / "local.ts").write_text(playlist.format("other.bin"))
        records = check(tmp_path, loaders=["dali", "decord", "opencv", "pyav"]).records
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()
    assert len(records) == 3
    for record in records.values():
        assert "playlist" in finding(record, "unreadable")["message"]
        assert record["loaders"] == []


def test_a_frame_past_the_limit_is_refused(tmp_path):
    video = tmp_path / "huge.y4m"
    video.write_bytes(b"YUV4MPEG2 W16000 H16000 F25:1 C420\nFRAME\n" + bytes(999))
    outcome = check(video, loaders=["pyav"])
    assert (outcome.code, codes(outcome.record)) == (3, {"not-checked"})
    assert "16000x16000" in finding(outcome.record, "not-checked")["message"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["nowhere"], "does not exist"),
        ([SAMPLES, "--loader", "dally"], "unknown loader"),
        ([SAMPLES, "--loader", "absent.py:Loader"], "absent.py does not exist"),
        ([SAMPLES, "--timeout", "nan"], "timeout"),
        ([SAMPLES, "--forecast-dali", "latest"], "not a DALI version"),
        ([SAMPLES, "--loader-option", "novalue"], "KEY=VALUE"),
        ([SAMPLES, "--out", SAMPLES / "run"], "never written to"),
        ([SAMPLES / "h264_clean.mp4", "--out", SAMPLES], "neither empty nor"),
    ],
)
def test_bad_usage_gets_one_line(arguments, cause):
    outcome = vidcheck("check", *arguments)
    assert (outcome.code, outcome.out, len(outcome.err.splitlines())) == (2, "", 1)
    assert cause in outcome.err


def test_a_folder_without_videos_does_not_pass(tmp_path):
    outcome = vidcheck("check", tmp_path)
    assert (outcome.code, "no video" in outcome.err) == (3, True)
