"""`fix` and `encode` from several runs, and as many tasks."""

import os
from concurrent.futures import ThreadPoolExecutor

import pytest
from support import check, vidcheck

pytestmark = pytest.mark.ffmpeg

VIDEOS = {"a/1.mp4": "h264_edit_list.mp4", "a/2.mp4": "h264_clean.mp4", "b/3.mp4": "h264_edit_list.mp4"}


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_the_last_step_waits_for_every_shard_and_then_needs_no_ffmpeg(corpus, tmp_path):
    listed = corpus(VIDEOS) / "train.txt"
    listed.write_text("a/1.mp4 0\na/2.mp4 0\nb/3.mp4 1\n")
    check(listed, "--out", "run", loaders=["decord"])
    command = ["fix", "run", "--dest", "ready", "--whole"]
    first = vidcheck(*command, "--shard", "0/3")
    assert (first.code, "finished: vidcheck fix run --dest ready --whole\n" in first.out) == (0, True)
    early = vidcheck(*command)
    assert (early.code, "shards 1/3, 2/3 are not finished" in early.err) == (3, True)
    assert not os.listdir("ready")
    with ThreadPoolExecutor() as threads:
        others = threads.map(
            lambda part: vidcheck(*command, "--shard", part, in_new_python=True), ["1/3", "2/3"]
        )
    assert [one.code for one in others] == [0, 0]
    assert "other options" in vidcheck(*command, "--crf", 20).err
    last = vidcheck(*command, env={"PATH": "/nowhere"})
    assert (last.code, "1 as they were, 2 mended, 0 left out" in last.out) == (0, True)
    assert check("ready/train.txt", loaders=["decord"]).code == 0


def test_shards_encode_sources_that_nobody_has_checked(corpus):
    command = ["encode", corpus(VIDEOS), "--dest", "out", "--short-side", 64, "--loader", "pyav"]
    parts = [vidcheck(*command, "--shard", f"{index}/2", "--format", "jsonl") for index in range(2)]
    assert sorted(line["path"] for part in parts for line in part.lines) == sorted(VIDEOS)
    last = vidcheck(*command)
    assert (last.code, "3 encoded, 0 left out" in last.out) == (0, True)


def test_several_runs_are_mended_as_one_and_proved_through_all_their_loaders(corpus):
    root = corpus(VIDEOS)
    check(root / "a", "--out", "of-a", loaders=["decord"])
    check(root / "b", "--out", "of-b", loaders=["decord"])
    check(root / "a", "--out", "later", loaders=["pyav"])
    done = vidcheck("fix", "of-a", "of-b", "later", "--dest", "ready", "--whole")
    assert (done.code, "1 as they were, 2 mended" in done.out) == (0, True)
    assert check("ready", loaders=["decord", "pyav"]).code == 0
    check(root / "a", "--out", "strided", "--stride", 2, loaders=["pyav"])
    assert "different settings" in vidcheck("fix", "of-a", "strided", "--dest", "other").err
