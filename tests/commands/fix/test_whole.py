"""`fix --whole` and `--uniform`: the new corpus passes a check, and the user's own reader opens it."""

import io
import json
import subprocess
import sys

import av
import pyarrow.parquet
import pytest
import webdataset
from robot_datasets import write_dataset
from storage import parquet, shard
from support import SAMPLES, barcodes, check, needs, snapshot, vidcheck

pytestmark = pytest.mark.ffmpeg

WHOLE, MENDABLE, LOST = "h264_clean.mp4", "h264_open_gop.mp4", "h264_truncated.mp4"
LOADERS = ["decord"]
ALL_FRAMES = list(range(72))


def made_whole(source, *flags, loaders=LOADERS):
    """The outcome of `fix`, and the new corpus."""
    home = next(folder for folder in source.parents if folder.name.startswith("test_"))
    before = snapshot(home)
    check(source, "--out", home / "run", loaders=loaders)
    outcome = vidcheck("fix", home / "run", "--dest", home / "ready", "--whole", *flags)
    assert all(
        path.read_bytes() == content
        for path, content in before.items()
        if "ready" not in str(path) and "run" not in path.relative_to(home).parts
    )
    return outcome, home / "ready"


def statuses(source):
    return {path: record["status"] for path, record in check(source, loaders=LOADERS).records.items()}


def frames_in(content):
    with av.open(io.BytesIO(content)) as container:
        return sum(1 for _ in container.decode(video=0))


def test_a_kinetics_csv_keeps_its_mended_videos(corpus):
    samples = {"aaa": WHOLE, "bbb": MENDABLE, "ccc": LOST}
    root = corpus({f"air drumming/{name}_000000_000010.mp4": sample for name, sample in samples.items()})
    rows = ["label,youtube_id,time_start,time_end,split\n"]
    rows += [f"air drumming,{name},0,10,train\n" for name in samples]
    (root / "train.csv").write_text("".join(rows))
    outcome, ready = made_whole(root / "train.csv")
    assert "1 as they were, 1 mended, 1 left out" in outcome.out
    assert (ready / "train.csv").read_text() == "".join(rows[:3])
    assert list(statuses(ready / "train.csv").values()) == ["ok", "ok"]
    assert (ready / "left-out.tsv").read_text().startswith("air drumming/ccc_000000_000010.mp4\t")


_FILE_ROOT = """
import sys
from nvidia.dali import Pipeline, fn
with (pipeline := Pipeline(batch_size=1, num_threads=1, device_id=None)):
    pipeline.set_outputs(*fn.experimental.readers.video(
        device="cpu", file_root=sys.argv[1], sequence_length=72, name="reader"))
pipeline.build()
print(sorted(pipeline.run()[1].as_array().item() for _ in range(pipeline.epoch_size("reader"))))
"""


def test_a_class_tree_keeps_its_labels_for_dalis_file_root(corpus):
    needs("dali")
    root = corpus({"a/1.mp4": WHOLE, "b/2.mp4": LOST, "c/3.mp4": MENDABLE, "c/4.avi": "h264_b_frames.avi"})
    _, ready = made_whole(root)
    assert statuses(ready) == dict.fromkeys(["a/1.mp4", "c/3.mp4", "c/4.avi"], "ok")
    assert (ready / "a/1.mp4").resolve() == root / "a/1.mp4"
    assert barcodes(ready / "c/4.avi") == ALL_FRAMES
    labels = subprocess.check_output([sys.executable, "-c", _FILE_ROOT, ready], text=True)
    assert json.loads(labels) == [0, 2, 2]


def test_a_second_run_changes_nothing_and_follows_the_corpus(corpus):
    root = corpus({"a.mp4": WHOLE, "b.mp4": MENDABLE, "c.mp4": WHOLE})
    _, ready = made_whole(root)
    first = (ready / "b.mp4").stat().st_mtime_ns
    (ready / "mine.txt").write_text("mine")
    (root / "c.mp4").unlink()
    made_whole(root)
    assert sorted(path.name for path in ready.iterdir()) == ["a.mp4", "b.mp4", "left-out.tsv", "mine.txt"]
    assert (ready / "b.mp4").stat().st_mtime_ns == first


def test_a_folder_of_the_users_is_not_filled(corpus, tmp_path):
    root, other = corpus(WHOLE), corpus(LOST, folder="other")
    check(root, "--out", tmp_path / "run", loaders=LOADERS)
    for dest in (other, root / "inside"):
        assert vidcheck("fix", tmp_path / "run", "--dest", dest, "--whole").code == 2


def test_a_webdataset_loses_only_its_lost_samples(tmp_path):
    (root := tmp_path / "corpus").mkdir()
    members = {}
    for key, sample in {"0": WHOLE, "1": LOST, "2": MENDABLE}.items():
        members |= {f"{key}.json": f'{{"n": {key}}}'.encode(), f"{key}.mp4": SAMPLES / sample}
    shard(root / "s-0.tar", members)
    shard(root / "s-1.tar", {"3.mp4": SAMPLES / WHOLE})
    _, ready = made_whole(root)
    assert statuses(ready) == dict.fromkeys(["s-0.tar#0.mp4", "s-0.tar#2.mp4", "s-1.tar#3.mp4"], "ok")
    samples = list(webdataset.WebDataset(str(ready / "s-{0..1}.tar"), shardshuffle=False))
    assert [(one["__key__"], one.get("json"), frames_in(one["mp4"])) for one in samples] == [
        ("0", b'{"n": 0}', 72),
        ("2", b'{"n": 2}', 72),
        ("3", None, 72),
    ]
    assert samples[0]["mp4"] == (SAMPLES / WHOLE).read_bytes()


def test_a_hugging_face_parquet_keeps_its_schema_and_its_other_columns(tmp_path):
    (root := tmp_path / "corpus").mkdir()
    videos = [{"bytes": (SAMPLES / name).read_bytes(), "path": name} for name in (LOST, WHOLE, MENDABLE)]
    source = parquet(root / "train.parquet", video=videos, label=[7, 8, 9])
    _, ready = made_whole(source)
    assert list(statuses(ready / "train.parquet").values()) == ["ok", "ok"]
    table = pyarrow.parquet.read_table(ready / "train.parquet")
    assert table.schema.equals(pyarrow.parquet.read_schema(source), check_metadata=True)
    assert table["label"].to_pylist() == [8, 9]
    assert table["video"][0].as_py() == videos[1]
    assert frames_in(table["video"][1]["bytes"].as_py()) == 72


def test_a_lerobot_dataset_keeps_its_layout_and_names_its_bad_episodes(tmp_path):
    root = write_dataset(tmp_path / "robot", "v2.1", [None, "short", None])
    outcome, ready = made_whole(root, loaders=["pyav"])
    assert "2 as they were, 0 mended, 1 left out" in outcome.out
    assert (ready / "left-out.tsv").read_text().startswith("episode 1\twith errors")
    assert json.loads((ready / "good-episodes.json").read_text()) == [0, 2]
    for path, content in snapshot(root).items():
        assert (ready / path.relative_to(root)).read_bytes() == content


def test_a_retimed_file_never_stands_for_a_range_in_seconds(corpus):
    root = corpus({"a.mp4": "h264_variable_rate.mp4"})
    (root / "list.jsonl").write_text('{"video": "a.mp4", "video_start": 2.0, "video_end": 3.0}\n')
    check(root / "list.jsonl", "--out", run := root.parent / "run", "--forecast-dali", "2.0", loaders=LOADERS)
    fix = ["fix", run, "--keep", "indices", "--dest"]
    assert vidcheck(*fix, root.parent / "fixed", "--format", "jsonl").record["retimed"]
    good = vidcheck("report", run, "--format", "good", "--fixed", root.parent / "fixed")
    assert (good.out, "retimed" in good.err) == ("", True)
    vidcheck(*fix, root.parent / "ready", "--whole")
    assert (root.parent / "ready/list.jsonl").read_text() == ""


def test_uniform_gives_every_video_the_commonest_codec(corpus):
    root = corpus({"a.mp4": WHOLE, "b.mp4": WHOLE, "c.mp4": "vp9_clean.mp4"})
    outcome, ready = made_whole(root, "--uniform")
    assert (outcome.code, "2 as they were, 1 mended" in outcome.out) == (0, True)
    assert {record["video"]["codec"] for record in check(ready, loaders=LOADERS).lines} == {"h264"}
    assert barcodes(ready / "c.mp4") == ALL_FRAMES


def test_uniform_delivers_the_mended_file_even_if_it_is_retimed(corpus):
    root = corpus({"a.mp4": WHOLE, "b.mp4": WHOLE, "c.mp4": "vp9_variable_rate.mp4"})
    outcome, ready = made_whole(root, "--uniform")
    assert "2 as they were, 1 mended" in outcome.out
    assert {record["video"]["codec"] for record in check(ready, loaders=LOADERS).lines} == {"h264"}


def test_a_file_of_the_users_in_the_place_of_an_output_is_not_replaced(corpus, tmp_path):
    check(corpus({"a.mp4": MENDABLE}), "--out", tmp_path / "run", loaders=LOADERS)
    command = ["fix", tmp_path / "run", "--dest", tmp_path / "fixed", "--format", "jsonl"]
    assert vidcheck(*command).record["outcome"] == "fixed"
    (tmp_path / "fixed/a.mp4").write_text("mine")
    assert vidcheck(*command).record["outcome"] == "skipped"
    assert (tmp_path / "fixed/a.mp4").read_text() == "mine"
