"""Seeded damage to shards and Parquet files, read by vidcheck and by webdataset and datasets."""

import io
import itertools
import json
import os
import pickle
import random
import subprocess
import tarfile
from pathlib import Path

import av
import numpy
import pyarrow.parquet
import pytest
import webdataset
from support import ROOT, check, vidcheck

pytestmark = pytest.mark.lerobot

SEED = os.environ.get("VIDCHECK_ARCHIVE_SEED", "0")
MIXES = int(os.environ.get("VIDCHECK_ARCHIVE_MIXES", 8))  # archives with several kinds of damage
SAMPLES = 4
PAGE = b"<!doctype html><title>404</title>"


@pytest.fixture(scope="module")
def datasets(tmp_path_factory):
    """Call a function of with_datasets.py."""
    words = [ROOT / ".tools/lerobot/bin/python", Path(__file__).with_name("with_datasets.py")]
    env = {
        **os.environ,
        "HF_HUB_OFFLINE": "1",
        "HF_HOME": str(tmp_path_factory.mktemp("hf")),
        "PYTHONPATH": "",
    }
    with subprocess.Popen(words, env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:

        def call(*request):
            pickle.dump(request, process.stdin)
            process.stdin.flush()
            return pickle.load(process.stdout)

        yield call


@pytest.fixture(scope="module")
def videos():
    """Tiny videos, each with bytes of its own."""
    output = io.BytesIO()
    with av.open(output, "w", "mp4") as container:
        stream = container.add_stream("mpeg4", 10, width=32, height=32)
        for level in (60, 180):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(numpy.full((32, 32, 3), level, "uint8"))))
        container.mux(stream.encode())
    return [output.getvalue() + b"\0\0\0\x10free%08d" % number for number in range(SAMPLES)]


def judged(tmp_path):
    """Check the corpus and make it whole. Return its records and its good list."""
    run = tmp_path / "run"
    records = check(tmp_path / "corpus", "--out", run, "--jobs", 1, loaders=["pyav"]).records
    good = vidcheck("report", run, "--format", "good").out.splitlines()
    vidcheck("fix", run, "--dest", tmp_path / "ready", "--whole")
    return records, good


def statuses_in(records, name):
    return {record["status"] for key, record in records.items() if key.partition("#")[0] == name}


def renamed(member, old, new):
    return member[0].replace(old, new), member[1]


# Each takes the members, as names with their bytes, and the place of one. Bytes of None make a link.
SHARD_DAMAGE = {
    "repeated": lambda all_, at: all_.insert(at, all_[at]),
    "appended": lambda all_, at: all_.append(all_[at]),
    "absent": lambda all_, at: all_.pop(at),
    "moved": lambda all_, at: all_.insert((at + 5) % len(all_), all_.pop(at)),
    "by-ending": lambda all_, _: all_.sort(key=lambda member: member[0].rpartition(".")[2]),
    "dotted": lambda all_, at: all_.insert(at, renamed(all_.pop(at), ".", ".5s.")),
    "prefixed": lambda all_, at: all_.insert(at, renamed(all_.pop(at), "s", "./s")),
    "upper-case": lambda all_, at: all_.insert(at, renamed(all_[at], "json", "JSON")),
    "emptied": lambda all_, at: all_.insert(at, (all_.pop(at)[0], b"")),
    "page": lambda all_, at: all_.insert(at, (all_.pop(at)[0], PAGE)),
    "linked": lambda all_, at: all_.insert(at, (all_.pop(at)[0], None)),
    "readme": lambda all_, at: all_.insert(at, ("README.md", b"# Clips")),
    "extra-field": lambda all_, at: all_.insert(at, (all_[at][0].rpartition(".")[0] + ".txt", b"text")),
    "nested-macos": lambda all_, at: all_.insert(at, ("clips/._s0.mp4", b"\0\5\x16\7")),
}
HARMLESS = {
    "healthy": lambda all_, _: None,
    "reversed": lambda all_, _: all_.reverse(),
    "macos": lambda all_, at: all_.insert(at, ("._s0.mp4", b"\0\5\x16\7")),
    "no-ending": lambda all_, at: all_.insert(at, ("LICENSE", b"MIT")),
}


def write_shard(path, members):
    with tarfile.open(path, "w:gz" if path.suffix == ".gz" else "w") as archive:
        for name, content in members:
            header = tarfile.TarInfo(name)
            if content is None:
                header.type, header.linkname = tarfile.LNKTYPE, members[0][0]
            header.size = len(content or b"")
            archive.addfile(header, io.BytesIO(content or b""))


def read_by_webdataset(path):
    try:
        with open(path, "rb") as stream:
            members = webdataset.tariterators.tar_file_expander([{"url": str(path), "stream": stream}])
            samples = webdataset.tariterators.group_by_keys(members)
            return [(one["mp4"], json.loads(one["json"]), int(one["cls"])) for one in samples]
    except (KeyError, ValueError, tarfile.TarError):
        return None


def read_by_datasets(datasets, path):
    rows = datasets("rows_of", str(path))
    return rows and [(bytes_of(row.get("mp4")), row.get("json"), row.get("cls")) for row in rows]


def bytes_of(cell):
    return cell["bytes"] if isinstance(cell, dict) else cell


def test_shards(datasets, videos, tmp_path):
    chance, changes = random.Random(SEED), SHARD_DAMAGE | HARMLESS
    truth = [(video, {"n": number}, number) for number, video in enumerate(videos)]
    plans = [[name] for name in changes] + [chance.sample(sorted(changes), 2) for _ in range(MIXES)]
    (tmp_path / "corpus").mkdir()
    shards = {}
    for number, plan in enumerate([*plans, ["cut"]]):
        folder = chance.choice(["", "./", "train/"])
        members = [
            (f"{folder}s{n}.{field}", content)
            for n, video in enumerate(videos)
            for field, content in (("cls", b"%d" % n), ("json", b'{"n": %d}' % n), ("mp4", video))
        ]
        for change in filter(changes.get, plan):
            changes[change](members, chance.randrange(len(members)))
        path = tmp_path / "corpus" / f"{number}-{'-'.join(plan)}.{chance.choice(['tar', 'tar.gz'])}"
        write_shard(path, members)
        if plan == ["cut"]:
            whole = path.read_bytes().rstrip(b"\0")
            path.write_bytes(whole[: int(len(whole) * chance.uniform(0.5, 0.9))])
        shards[path] = plan
    records, good = judged(tmp_path)

    for path, plan in shards.items():
        kept = [
            n for n in range(SAMPLES) for key in good if key.startswith(f"{path.name}#") and f"s{n}." in key
        ]
        statuses = statuses_in(records, path.name)
        readings = [read_by_webdataset(path), read_by_datasets(datasets, path)]
        if not all(read and sorted(read, key=str) == sorted(truth, key=str) for read in readings):
            assert statuses != {"ok"}, path.name
        else:
            assert "error" not in statuses, path.name
        if set(plan) <= HARMLESS.keys():
            assert (statuses, len(kept)) == ({"ok"}, SAMPLES), path.name
        if len(plan) == 1 and plan[0] not in ("by-ending", "cut"):
            assert len(kept) >= SAMPLES - 2, path.name
        ready = tmp_path / "ready" / path.name
        assert ready.exists() == bool(kept), path.name
        if kept:
            for read in (read_by_webdataset(ready), read_by_datasets(datasets, ready)):
                assert sorted(read or (), key=str) == sorted((truth[n] for n in kept), key=str), path.name


PICTURE = {"bytes": b"\x89PNG\r\n\x1a\n", "path": "poster.png"}
# How a cell holds a video, and how the video is taken out of it.
LAYOUTS = {
    "flat": (lambda video: video, lambda cell: cell),
    "list": (lambda video: [video], lambda cell: cell[0]),
    "beside-image": (lambda video: {"view": video, "poster": PICTURE}, lambda cell: cell["view"]),
    "bytes": (lambda video: video and video["bytes"], lambda cell: cell),
}
CELL_DAMAGE = {
    "null": lambda _: None,
    "empty": lambda _: {"bytes": b"", "path": None},
    "page": lambda _: {"bytes": PAGE, "path": None},
    "headless": lambda video: {"bytes": video[len(video) // 2 :], "path": None},
    "gone": lambda _: {"bytes": None, "path": "gone.mp4"},
    "chained": lambda _: {"bytes": None, "path": "zip://a.mp4::gone.zip"},
}


def spoil_a_page(path, chance):
    group = pyarrow.parquet.read_metadata(path).row_group(1)
    start = group.column(chance.randrange(2)).data_page_offset
    content = path.read_bytes()
    path.write_bytes(content[:start] + b"\xff" * 12 + content[start + 12 :])


def test_parquet_files(datasets, videos, tmp_path):
    chance = random.Random(SEED)
    kinds = ["healthy", "cut", "spoiled", *CELL_DAMAGE]
    plans = [[kind] for kind in kinds * 2] + [chance.sample(kinds, 2) for _ in range(MIXES)]
    layouts = itertools.cycle(chance.sample(sorted(LAYOUTS), len(LAYOUTS)))
    (tmp_path / "corpus").mkdir()
    files = {}
    for number, (plan, layout) in enumerate(zip(plans, layouts, strict=False)):
        cells = [{"bytes": video, "path": None} for video in videos]
        for kind in filter(CELL_DAMAGE.get, plan):
            row = chance.choice([0, chance.randrange(SAMPLES)])
            cells[row] = CELL_DAMAGE[kind](videos[row])
        rows = [{"n": n, "cam": LAYOUTS[layout][0](cell)} for n, cell in enumerate(cells)]
        path = tmp_path / "corpus" / f"{number}-{layout}-{'-'.join(plan)}.parquet"
        path.write_bytes(datasets("written", layout, rows))
        if "spoiled" in plan:
            spoil_a_page(path, chance)
        if "cut" in plan:
            path.write_bytes(path.read_bytes()[: -chance.randrange(1, 2000)])
        files[path] = layout
    records, good = judged(tmp_path)

    def read(path, layout):
        rows = datasets("rows_of", str(path))
        return rows and {row["n"]: bytes_of(LAYOUTS[layout][1](row["cam"])) for row in rows}

    for path, layout in files.items():
        kept = {
            int(key.partition("#")[2].partition(":")[0]) for key in good if key.startswith(f"{path.name}#")
        }
        found = read(path, layout)
        if found is None:
            assert "error" in statuses_in(records, path.name) and len(kept) < SAMPLES, path.name
        else:
            assert kept == {n for n, video in found.items() if video == videos[n]}, path.name
            assert (statuses_in(records, path.name) == {"ok"}) == (len(kept) == SAMPLES), path.name
        if kept:
            assert read(tmp_path / "ready" / path.name, layout) == {n: videos[n] for n in kept}, path.name
