"""The next run removes the scratch folders of a killed one, and nothing else."""

import errno
import fcntl
import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest
from support import SAMPLES, VIDCHECK, check, snapshot, stand_in, started, wait_until

from vidcheck.system import scratch_folders
from vidcheck.system.scratch_folders import ScratchFolder

VIDEO = SAMPLES / "h264_clean.mp4"
OWNER_THAT_IS_KILLED = """
import os, pathlib, signal
from vidcheck.system.scratch_folders import ScratchFolder
scratch = ScratchFolder()
pathlib.Path(scratch.path, "copy.mp4").write_text("video")
os.kill(os.getpid(), signal.SIGKILL)
"""


@pytest.fixture
def temp_dir(tmp_path, monkeypatch):
    (folder := tmp_path / "tmp").mkdir()
    monkeypatch.setenv("TMPDIR", str(folder))
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    return folder


@pytest.fixture
def abandoned(temp_dir):
    subprocess.run([sys.executable, "-c", OWNER_THAT_IS_KILLED])
    (folder,) = temp_dir.iterdir()
    return folder


@contextmanager
def hanging_run(marker):
    command = [*VIDCHECK, "check", VIDEO, "--loader", stand_in("Hangs"), "--timeout", "900"]
    env = {**os.environ, "HANG_MARKER": str(marker)}
    with started(command, env=env, stdout=subprocess.DEVNULL) as process:
        wait_until(marker.exists)
        yield process


def assert_the_next_run_changes_nothing(folder):
    before = snapshot(folder)
    ScratchFolder().close()
    assert before and snapshot(folder) == before


@pytest.mark.slow
def test_a_run_removes_what_a_killed_run_left_and_spares_a_live_one(temp_dir, tmp_path):
    with hanging_run(tmp_path / "live") as live:
        of_the_live_run = set(temp_dir.iterdir())
        with hanging_run(tmp_path / "killed") as killed:
            killed.kill()
        assert set() < of_the_live_run < set(temp_dir.iterdir())
        check(VIDEO, "--quick", loaders=[stand_in("Hangs")])
        assert set(temp_dir.iterdir()) == of_the_live_run
        live.terminate()
    assert list(temp_dir.iterdir()) == []


def test_a_folder_in_use_in_this_very_process_stays(temp_dir):
    scratch = ScratchFolder()
    Path(scratch.path, "copy.mp4").write_text("video")
    assert_the_next_run_changes_nothing(temp_dir)
    scratch.close()
    assert list(temp_dir.iterdir()) == []


def test_links_in_an_abandoned_folder_are_not_followed(abandoned, corpus):
    videos = corpus(VIDEO.name)
    (abandoned / "files" / "folder").symlink_to(videos)
    (abandoned / "files" / "link.mp4").symlink_to(videos / VIDEO.name)
    assert_the_next_run_changes_nothing(videos)
    assert not abandoned.exists()


def test_a_removal_that_was_cut_short_is_finished(abandoned):
    shutil.rmtree(abandoned / "files")
    ScratchFolder().close()
    assert not abandoned.exists()


@pytest.mark.parametrize("make_claim", [lambda _: None, Path.touch, Path.mkdir, os.mkfifo])
def test_a_users_folder_with_a_like_name_stays(make_claim, temp_dir):
    (files := temp_dir / "vidcheck-results" / "files").mkdir(parents=True)
    (files / "notes.txt").write_text("mine")
    make_claim(files.parent / "vidcheck.lock")
    assert_the_next_run_changes_nothing(temp_dir)


def test_a_folder_that_was_renamed_stays(abandoned, temp_dir):
    abandoned.rename(temp_dir / "vidcheck-kept")
    assert_the_next_run_changes_nothing(temp_dir)


@pytest.mark.parametrize("put_back", [shutil.copytree, os.symlink])
def test_a_copy_or_a_link_under_the_same_name_stays(put_back, abandoned, tmp_path):
    put_back(abandoned.rename(tmp_path / abandoned.name), abandoned)
    assert_the_next_run_changes_nothing(abandoned)


def test_another_users_folder_stays(abandoned, monkeypatch):
    monkeypatch.setattr(os, "geteuid", lambda: abandoned.stat().st_uid + 1)
    assert_the_next_run_changes_nothing(abandoned)


def test_another_hosts_folder_stays_though_no_lock_shows_here(abandoned, tmp_path, monkeypatch):
    (boot_id := tmp_path / "boot_id").write_text("another host\n")
    monkeypatch.setattr(scratch_folders, "_BOOT_ID", boot_id)
    assert_the_next_run_changes_nothing(abandoned)


def test_a_folder_that_could_not_be_locked_works_and_stays(temp_dir, monkeypatch):
    def refuse(*_):
        raise OSError(errno.ENOLCK, "No locks available")

    with monkeypatch.context() as patch:
        patch.setattr(fcntl, "flock", refuse)
        scratch = ScratchFolder()
    Path(scratch.path, "copy.mp4").write_text("video")
    assert_the_next_run_changes_nothing(temp_dir)
    scratch.close()
    assert list(temp_dir.iterdir()) == []
