"""`ready` means ready, for seeded corpora of every kind, however they were checked and whatever changed.

Every video has bytes of its own, so what is in a destination can be told without asking vidcheck.
"""

import contextlib
import itertools
import json
import os
import random
import re
import shutil
import tarfile
from urllib.parse import unquote

import pyarrow.parquet
import pytest
from robot_datasets import write_dataset
from storage import parquet, shard, web_server
from support import SAMPLES, check, snapshot, vidcheck

from vidcheck.system.files import file_digest

KINDS = ("folder", "list", "shards", "parquet", "lerobot", "http-folder", "http-shards")
WAYS = ("whole", "excluded", "one-shard", "interrupted")
ROUNDS = int(os.environ.get("VIDCHECK_CORPORA", 2))
CLEAN, LOST = ((SAMPLES / name).read_bytes() for name in ("h264_clean.mp4", "h264_truncated.mp4"))
VIDEOS = 6


def video(number, is_healthy=True):
    """A box that players pass over gives it its own bytes."""
    mark = b"\0\0\0\x10free" + b"%08d" % number
    return CLEAN + mark if is_healthy else LOST[: -1 - number]


class Corpus:
    """Video n has the label n, the bytes `videos[n]`, and a record under `keys[n]`."""

    def __init__(self, kind, root, chance):
        self.kind, self.root, self.source = kind.removeprefix("http-"), root, root
        self.bad = set(chance.sample(range(VIDEOS), chance.randint(1, 2)))
        self.videos = [video(number, number not in self.bad) for number in range(VIDEOS)]
        root.mkdir()
        self.write()

    def write(self):
        halves = {half: range(half * VIDEOS // 2, (half + 1) * VIDEOS // 2) for half in (0, 1)}
        if self.kind in ("folder", "list"):
            self.keys = [f"class {number % 3}/{number}.mp4" for number in range(VIDEOS)]
            for number, key in enumerate(self.keys):
                (self.root / key).parent.mkdir(exist_ok=True)
                (self.root / key).write_bytes(self.videos[number])
            rows = "".join(f"{key},{number}\n" for number, key in enumerate(self.keys))
            (self.root / "train.csv").write_text(f"path,label\n{rows}")
            self.source = self.root / "train.csv" if self.kind == "list" else self.root
        elif self.kind == "shards":
            self.keys = [f"{half}.tar#{number}.mp4" for half in halves for number in halves[half]]
            for half, numbers in halves.items():
                samples = [[(f"{n}.mp4", self.videos[n]), (f"{n}.cls", b"%d" % n)] for n in numbers]
                shard(self.root / f"{half}.tar", itertools.chain(*samples))
        else:
            self.keys = [f"{half}.parquet#{row}:video" for half in halves for row in range(VIDEOS // 2)]
            for half, numbers in halves.items():
                cells = [self.videos[number] for number in numbers]
                parquet(self.root / f"{half}.parquet", video=cells, label=list(numbers))

    def labelled_videos(self, dest):
        """What a reader of the destination gets: each label with its video's bytes."""
        if self.kind in ("folder", "list"):
            rows = [line.split(",") for line in (dest / "train.csv").read_text().splitlines()[1:]]
            return {int(label): (dest / path).read_bytes() for path, label in rows}
        found = {}
        for path in dest.glob("*.parquet"):
            found |= {row["label"]: row["video"] for row in pyarrow.parquet.read_table(path).to_pylist()}
        for path in dest.glob("*.tar"):
            with tarfile.open(path) as archive:
                members = {member.name: archive.extractfile(member).read() for member in archive}
            assert len(members) % 2 == 0
            found |= {int(members[f"{n[:-4]}.cls"]): members[n] for n in members if n.endswith(".mp4")}
        return found


def checked(source, run, way, chance, excluded):
    flags = {"excluded": ["--exclude", excluded], "one-shard": ["--shard", "1/2"]}.get(way, [])
    check(source, "--out", run, "--jobs", 1, *flags, loaders=["pyav"])
    if way == "interrupted":  # as a kill leaves it: some whole lines, a torn one, and no word of an end
        (records,), (writer,) = run.glob("records/*"), run.glob("writers/*")
        lines = records.read_bytes().splitlines(keepends=True)
        whole = chance.randint(2, len(lines) - 1)
        records.write_bytes(b"".join(lines[:whole]) + lines[whole][:40])
        writer.write_text(json.dumps(json.loads(writer.read_text()) | {"finished": False}))
    records = vidcheck("report", run, "--format", "jsonl").records
    return {unquote(key): record for key, record in records.items()}


def made_ready(run, dest, flags, protected):
    """The outcome of `fix`, how many it says that it kept, and what it says that it left out."""
    before = {path: path.read_bytes() for path in protected}
    outcome = vidcheck("fix", run, "--dest", dest, "--whole", *flags)
    assert {path: path.read_bytes() for path in protected} == before
    totals = re.search(r"(\d+) as they were, 0 mended, (\d+) left out", outcome.out)
    assert totals, outcome
    lines = [line.split("\t") for line in (dest / "left-out.tsv").read_text().splitlines()]
    assert all(reason for _, reason in lines)
    return outcome, int(totals[1]), int(totals[2]), {unquote(key) for key, _ in lines}


def change_a_file(path, chance):
    """Give a file of the corpus other bytes, and return its old size and times."""
    facts, content = path.stat(), path.read_bytes()
    path.write_bytes(chance.choice([content[: len(content) // 2], content.replace(b"free0", b"free1")]))
    return facts


# `make test` takes one round of every other kind, with and without later changes by turns.
CASES = [
    pytest.param(
        kind,
        WAYS[(place + turn) % len(WAYS)],
        turn,
        id=f"{kind}-{turn}",
        marks=() if place % 2 == 0 and turn == (place // 2) % 2 else pytest.mark.slow,
    )
    for (place, kind), turn in itertools.product(enumerate(KINDS), range(ROUNDS))
]


@pytest.mark.parametrize(("kind", "way", "turn"), [case for case in CASES if case.values[0] != "lerobot"])
def test_a_destination_holds_what_was_checked_and_good_and_nothing_else(kind, way, turn, tmp_path):
    chance = random.Random(f"{kind} {turn}")
    corpus, run, dest = Corpus(kind, tmp_path / "corpus", chance), tmp_path / "run", tmp_path / "ready"
    flags = chance.choice([[], ["--copy"]])
    with contextlib.ExitStack() as stack:
        source = corpus.source
        if kind.startswith("http"):
            source = stack.enter_context(web_server(corpus.root)).url + "/"
        records = checked(source, run, way, chance, "*" + chance.choice(corpus.keys).rpartition("/")[2])
        good = {n for n, key in enumerate(corpus.keys) if records.get(key, {}).get("status") == "ok"}
        assert not good & corpus.bad
        mine = []
        if turn % 2:  # a second run, after changes on both sides
            made_ready(run, dest, flags, snapshot(corpus.root))
            mine.append(dest / "notes.txt")
            mine[0].write_text("mine")
            changed = corpus.keys[chance.choice(sorted(good) or [0])].partition("#")[0]
            facts = change_a_file(corpus.root / changed, chance)
            is_remote = kind.startswith("http")  # a server shows nothing but the size and the time
            os.utime(corpus.root / changed, ns=(facts.st_atime_ns, facts.st_mtime_ns + is_remote * 10**10))
            may_stay = {n for n in good if corpus.keys[n].startswith(f"{changed}#")}
            good -= {n for n in good if corpus.keys[n].partition("#")[0] == changed}
        else:
            may_stay = set()
        outcome, kept, left_out, named = made_ready(run, dest, flags, [*snapshot(corpus.root), *mine])
        reported = vidcheck("report", run, "--format", "good").out

    delivered = corpus.labelled_videos(dest)
    assert good <= delivered.keys() <= good | may_stay
    assert all(content == corpus.videos[number] for number, content in delivered.items())
    gone = {key for number, key in enumerate(corpus.keys) if number not in delivered}
    assert (kept, left_out) == (len(delivered), len(named))
    assert all(key in named or key.partition("#")[0] in named for key in gone)
    assert named <= gone | {key.partition("#")[0] for key in gone}
    assert {n for n, key in enumerate(corpus.keys) if key in unquote(reported)} == delivered.keys()
    is_partial = way != "whole" or bool(mine)
    assert (outcome.code, "not whole" in outcome.out) == ((3, True) if is_partial else (1, False))
    assert not flags or not any(path.is_symlink() for path in dest.rglob("*"))
    if corpus.kind == "folder":
        assert sorted(path.name for path in dest.glob("class *")) == ["class 0", "class 1", "class 2"]
    if delivered:
        fresh = check(dest, "--jobs", 1, loaders=["pyav"])
        for number in delivered:
            (tmp_path / f"{number}").write_bytes(corpus.videos[number])
        found = sorted((record["file"]["digest"], record["status"]) for record in fresh.lines)
        assert found == sorted((file_digest(tmp_path / f"{number}"), "ok") for number in delivered)


@pytest.mark.parametrize(("kind", "way", "turn"), [case for case in CASES if case.values[0] == "lerobot"])
def test_the_good_episodes_are_the_reported_ones_and_pass_a_fresh_check(kind, way, turn, tmp_path):
    chance = random.Random(f"{kind} {turn}")
    faults = [None, None, None, chance.choice(["short", "damage", "missing"])]
    chance.shuffle(faults)
    root, run, dest = (
        write_dataset(tmp_path / "robot", "v2.1", faults, 16),
        tmp_path / "run",
        tmp_path / "ready",
    )
    records = checked(root, run, way, chance, f"*wrist/episode_{chance.randrange(4):06}.mp4")
    passed = [record["episodes"]["indices"][0] for record in records.values() if record["status"] == "ok"]
    good = {index for index in passed if passed.count(index) == 2 and not faults[index]}
    if turn % 2 and good:
        made_ready(run, dest, [], snapshot(root))
        changed = good.pop()
        camera = root / "videos/chunk-000/observation.images.top"
        shutil.copy(SAMPLES / "h264_clean.mp4", camera / f"episode_{changed:06}.mp4")
    _, kept, left_out, named = made_ready(run, dest, [], snapshot(root))

    assert (kept, left_out) == (len(good), len(faults) - len(good))
    assert named >= {f"episode {index}" for index in range(len(faults)) if index not in good}
    assert json.loads((dest / "good-episodes.json").read_text()) == sorted(good)
    assert json.loads(vidcheck("report", run, "--format", "episodes").out) == sorted(good)
    check(dest, "--out", tmp_path / "fresh", "--jobs", 1, loaders=["pyav"])
    assert json.loads(vidcheck("report", tmp_path / "fresh", "--format", "episodes").out) == sorted(good)
