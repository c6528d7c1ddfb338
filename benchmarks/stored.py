"""Videos in shards, in Parquet and in LeRobot datasets."""

import json
import os
import sys
import tarfile
import tempfile
from pathlib import Path

import pyarrow.parquet

from benchmarks.corpora import corpus
from benchmarks.measuring import show
from benchmarks.speed import SMALL, check

_TESTS = Path(__file__).parent.parent / "tests"


def shard() -> None:
    folder = corpus(1000, 340, 256, 30)
    with tempfile.TemporaryDirectory() as home:
        with tarfile.open(path := Path(home, "shard.tar"), "w", dereference=True) as archive:
            archive.add(folder, "")
        packed, loose = (check(source, "--loader", "dali").wall_seconds for source in (path, folder))
    show("A shard of 1,000 clips, against the same files", packed, loose, "s")


def parquet() -> None:
    clips = [path.read_bytes() for path in sorted(corpus(10, *SMALL).iterdir())]
    group = pyarrow.table({"video": clips * (20_000_000 // sum(map(len, clips)) + 1)})
    peaks_mb = []
    for megabytes in (2000, 200):
        with tempfile.TemporaryDirectory() as home:
            path = Path(home, "videos.parquet")
            with pyarrow.parquet.ParquetWriter(path, group.schema, use_dictionary=False) as writer:
                for _ in range(megabytes * 1_000_000 // group.nbytes):
                    writer.write_table(group)
            peaks_mb.append(check(path, "--quick").peak_mb)
    show("Peak memory, `--quick` on 2 GB of Parquet against 200 MB", *peaks_mb, "MB")


def episodes() -> None:
    """Version 2.1, which has the most files: a table and two videos for each episode."""
    sys.path += [str(_TESTS), str(_TESTS.with_name("sample_videos"))]
    from robot_datasets import CAMERAS, write_dataset, write_info

    seconds = []
    for count in (50_000, 5000):
        with tempfile.TemporaryDirectory() as home:
            root = write_dataset(Path(home), "v2.1", [None], rows=150)
            table = pyarrow.parquet.read_table(root / "data/chunk-000/episode_000000.parquet")
            for index in range(1, count):
                chunk, name = f"chunk-{index // 1000:03}", f"episode_{index:06}"
                (root / "data" / chunk).mkdir(exist_ok=True)
                own = table.set_column(1, "episode_index", pyarrow.repeat(index, len(table)))
                pyarrow.parquet.write_table(own, root / f"data/{chunk}/{name}.parquet")
                for camera in CAMERAS:
                    (folder := root / "videos" / chunk / camera).mkdir(parents=True, exist_ok=True)
                    os.link(root / f"videos/chunk-000/{camera}/episode_000000.mp4", folder / f"{name}.mp4")
            lines = (json.dumps({"episode_index": index, "length": 150}) + "\n" for index in range(count))
            (root / "meta/episodes.jsonl").write_text("".join(lines))
            write_info(root, "v2.1", count)
            seconds.append(check(root, "--quick").wall_seconds)
    show("`--quick` on 50,000 LeRobot episodes, against 5,000", *seconds, "s")
