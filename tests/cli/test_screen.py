"""What a new user reads: a short screen, grouped help, and `explain` for whatever is printed."""

import re
from typing import get_args

import pytest
from click.testing import CliRunner
from support import SAMPLES, vidcheck

from vidcheck.cli import main
from vidcheck.commands.diff.text import _TITLES
from vidcheck.commands.stuck.results import Verdict
from vidcheck.curation.readiness import Prospect
from vidcheck.media.complaints import HARMLESS
from vidcheck.options import OPTIONS
from vidcheck.results.records import Outcome, Status
from vidcheck.results.repairs import RepairOutcome


def printed(*words):
    done = CliRunner().invoke(main, words)
    assert done.exit_code == 0, (words, done.output)
    return done.output


@pytest.mark.slow
@pytest.mark.parametrize("flags", [(), ("--loader", "dali"), ("--loader", "decord")])
def test_one_healthy_video_takes_at_most_five_lines(flags):
    said = vidcheck("check", SAMPLES / "h264_clean.mp4", *flags).out
    assert len(said.splitlines()) <= 5
    assert ("Installed, but not checked" in said) == (not flags)
    assert re.search(r"1 video: 1 ok, through \S+ [\d.]+ on the CPU", said)


@pytest.mark.slow
def test_verbose_has_the_rest():
    said = vidcheck("check", SAMPLES / "h264_clean.mp4", "--loader", "pyav", "--verbose").out
    assert all(part in said for part in ("frames/s", "Sound is missing", "Run folder:"))


def test_help_has_every_option_of_check_and_an_example_for_each_command():
    said = printed("check", "--help")
    assert said.index("Most used") < said.index("--loader SPEC") < said.index("--ray ADDRESS")
    assert set(re.findall(r"^  --([\w-]+)", said, re.MULTILINE)) >= OPTIONS.keys()
    for name in main.list_commands(None):
        said = printed(name, "--help")
        (example,) = re.findall(rf"Example:\s+vidcheck {name} (.*)", said)
        assert all(said.count(flag) > 1 for flag in re.findall(r"--\w[\w-]*", example))


def test_explain_takes_each_word_that_a_command_prints():
    kinds = (Verdict, Outcome, Status, RepairOutcome)
    for word in (*_TITLES, *Prospect, *(word for kind in kinds for word in get_args(kind))):
        assert len(printed("explain", word)) > len(word) + 10


def test_explain_says_whether_a_message_is_harmless():
    for mark in HARMLESS:
        assert printed("explain", f"[h264 @ 0x55d0] {mark}").startswith("Harmless")
    for message in ("moov atom not found", "Invalid NAL unit size (7 > 3)", "Unable to handle EOF"):
        said = printed("explain", *message.split())
        assert said.startswith("Not harmless") and "`vidcheck " in said
