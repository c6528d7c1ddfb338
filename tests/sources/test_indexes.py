"""The files that describe tar shards are rebuilt as their own tools would write them."""

import contextlib
import io
import json
import sqlite3
import struct
import tarfile

import pytest
import yaml

from vidcheck.sources.archives.indexes import ShardDescriptions
from vidcheck.sources.storage.stored_files import StoredFile


def write_shard(path, numbers, prefix=""):
    path.parent.mkdir(parents=True, exist_ok=True)
    with tarfile.open(path, "w") as archive:
        for number in numbers:
            for extension, content in (("mp4", bytes([number]) * 400 * number), ("a.cls", bytes([number]))):
                header = tarfile.TarInfo(f"{prefix}{number}.{extension}")
                header.size, header.mtime = len(content), 1.5  # a fraction needs an extended header
                archive.addfile(header, io.BytesIO(content))
    return path


def write_index(shard, path):
    path.parent.mkdir(exist_ok=True)
    with pytest.importorskip("wds2idx").IndexCreator(str(shard), str(path), verbose=False) as creator:
        creator.create_index()
    return path


def described(path, *shards):
    return ShardDescriptions(set(map(str, shards)), StoredFile).of(StoredFile(str(path)))


def rebuilt(path, new_shards):
    output = io.BytesIO()
    paths = {str(old): new and str(new) for old, new in new_shards.items()}
    described(path, *new_shards).rebuild(paths.__getitem__, output)
    return output.getvalue()


@pytest.fixture
def old(tmp_path):
    return write_shard(tmp_path / "old/s1.tar", [1, 2, 3])


@pytest.fixture
def new(tmp_path):
    return write_shard(tmp_path / "new/s1.tar", [1, 3])


@pytest.mark.parametrize("prefix", ["", "./", "a.b/"])
@pytest.mark.parametrize("name", ["s.idx", "s.tar.idx", "s.index", "idx/s.idx"])
def test_a_dali_index_is_what_wds2idx_writes(tmp_path, name, prefix):
    old = write_shard(tmp_path / "s.tar", [1, 2, 3], prefix)
    new = write_shard(tmp_path / "new.tar", [1, 3], prefix)
    index = write_index(old, tmp_path / name)
    assert rebuilt(index, {old: new}) == write_index(new, tmp_path / "new.idx").read_bytes()


@pytest.mark.parametrize("version", ["v1.1", "v1.2"])
def test_dali_reads_the_right_samples(old, new, version):
    dali = pytest.importorskip("nvidia.dali")
    index = write_index(old, old.with_suffix(".idx"))
    if version == "v1.1":
        rows = [line.split() for line in index.read_text().splitlines()[1:]]
        index.write_text("v1.1 3\n" + "".join(" ".join(row[:3] + row[4:7]) + "\n" for row in rows))
    new_index = new.with_suffix(".idx")
    new_index.write_bytes(rebuilt(index, {old: new}))
    assert new_index.read_text().startswith(f"{version} 2\n")
    with dali.Pipeline(batch_size=2, num_threads=1, device_id=None) as pipeline:
        read = dali.fn.readers.webdataset(paths=str(new), index_paths=str(new_index), ext=["mp4", "a.cls"])
        pipeline.set_outputs(*read)
    pipeline.build()
    videos, labels = pipeline.run()
    assert [bytes(videos.at(n)) for n in range(2)] == [b"\1" * 400, b"\3" * 1200]
    assert [bytes(labels.at(n)) for n in range(2)] == [b"\1", b"\3"]


def test_an_index_must_fit_exactly_one_shard(tmp_path, old, new):
    index = write_index(old, tmp_path / "idx/s1.idx")
    assert described(index, old, new).shards == (str(old),)
    assert described(index, new) is None
    assert described(index, old, write_shard(tmp_path / "twin/s1.tar", [1, 2, 3])) is None


def test_a_shard_that_was_cut_off_keeps_its_index(old):
    index = write_index(old, old.with_suffix(".idx"))
    old.write_bytes(old.read_bytes()[:7000])
    assert described(index, old).shards == (str(old),)


def energon_index(shard):
    with tarfile.open(shard) as archive:
        offsets = [*(member.offset for member in archive.getmembers()[::2]), archive.offset]
    return struct.pack(f"<{len(offsets)}Q", *offsets)


def test_an_energon_index_has_the_new_offsets(old, new):
    (index := old.with_suffix(".tar.idx")).write_bytes(energon_index(old))
    assert rebuilt(index, {old: new}) == energon_index(new)


@pytest.fixture
def shards(old, new):
    """Of two shards, the first is left out and the second loses a sample."""
    (old.parent / ".nv-meta").mkdir()
    (old.parent / ".nv-meta/.info.json").write_text('{"shard_counts": {"s0.tar": 1, "s1.tar": 3}}')
    return {write_shard(old.with_name("s0.tar"), [9]): None, old: new}


@pytest.mark.parametrize(
    ("name", "before", "after"),
    [
        ("sizes.json", {"s0.tar": 1, "s1.tar": 3}, {"s1.tar": 2}),
        ("sizes.json", {"s1.tar": 20480}, None),
        ("sizes.json", {"other.tar": 3}, None),
        (
            ".nv-meta/.info.json",
            {"v": 7, "shard_counts": {"s1.tar": 3}},
            {"v": 7, "shard_counts": {"s1.tar": 2}},
        ),
        (
            ".nv-meta/.info.yaml",
            {"shard_counts": {"s0.tar": 1, "s1.tar": 3}},
            {"shard_counts": {"s1.tar": 2}},
        ),
        (".nv-meta/split.yaml", {"split_parts": {"a": ["s{0..1}.tar"]}}, {"split_parts": {"a": ["s1.tar"]}}),
        (".nv-meta/split.yaml", {"split_parts": {"a": ["s1.tar"]}, "exclude": ["s1.tar/2"]}, None),
        (".nv-meta/dataset.yaml", {"field_map": {}}, {"field_map": {}}),
        (".nv-meta/other.yaml", {}, None),
    ],
)
def test_counts_and_splits_follow_the_shards(old, shards, name, before, after):
    (path := old.parent / name).write_text(json.dumps(before))
    if after is None:
        assert described(path, *shards) is None
    else:
        assert yaml.safe_load(rebuilt(path, shards)) == after


def test_energons_database_is_numbered_again(old, new, shards):
    path = old.parent / ".nv-meta/index.sqlite"
    with contextlib.closing(sqlite3.connect(path)) as database:
        database.executescript("""
            CREATE TABLE samples (tar_file_id, sample_key, sample_index, byte_offset, byte_size);
            CREATE TABLE media_metadata (entry_key, metadata_type, metadata_json);
            INSERT INTO samples (tar_file_id) VALUES (0), (1), (1), (1);
        """)
        new.with_name("index.sqlite").write_bytes(rebuilt(path, shards))
        database.executescript("INSERT INTO media_metadata VALUES ('1.mp4', 'av', '{}')")
    assert described(path, *shards) is None
    _, second, end = struct.unpack("<3Q", energon_index(new))
    with contextlib.closing(sqlite3.connect(new.with_name("index.sqlite"))) as database:
        rows = database.execute("SELECT * FROM samples").fetchall()
    assert rows == [(0, "1", 0, 0, second), (0, "3", 1, second, end - second)]

    (identity := path.with_suffix(".uuid")).write_text("an ID")
    assert rebuilt(identity, shards) == rebuilt(identity, shards) != rebuilt(identity, shards | {old: old})
