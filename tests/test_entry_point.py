"""The command in a new Python, as users start it. Most other tests fork it, and both must do the same."""

import subprocess
import sys
from pathlib import Path

import pytest
from support import SAMPLES, check, vidcheck

from vidcheck import __version__
from vidcheck.cli import main


def test_the_installed_script_runs():
    printed = subprocess.check_output([Path(sys.executable).with_name("vidcheck"), "--version"], text=True)
    assert printed == f"vidcheck, version {__version__}\n"


@pytest.mark.parametrize("command", main.list_commands(None))
def test_each_command_imports_by_itself(command):
    outcome = vidcheck(command, "--help", in_new_python=True)
    assert outcome.code == 0
    assert outcome == vidcheck(command, "--help")


def test_a_fork_finds_what_a_new_python_finds():
    def seen(in_new_python):
        listed = b"h264_clean.mp4\nh264_truncated.mp4\n"
        outcome = check("-", loaders=["pyav"], input=listed, cwd=SAMPLES, in_new_python=in_new_python)
        records = outcome.records.items()
        return outcome.code, {
            path: (one["status"], one["findings"], one["fingerprint"]) for path, one in records
        }

    code, found = seen(in_new_python=True)
    assert (code, found["h264_clean.mp4"][0], found["h264_truncated.mp4"][0]) == (1, "ok", "error")
    assert seen(in_new_python=False) == (code, found)
