"""Videos in tar shards and Parquet files."""

import os
import tarfile

import pyarrow
import pytest
from hand_built import found_in, paths_of
from storage import parquet, shard
from support import SAMPLES, check, codes, finding, snapshot, vidcheck

from vidcheck.errors import BadFileError, OverLimitError
from vidcheck.sources.archives.tar import zstd
from vidcheck.sources.items import Scratch

CLEAN, FAULTY = ((SAMPLES / name).read_bytes() for name in ("h264_clean.mp4", "h264_open_gop.mp4"))


def contents(*sources, **options):
    """Each item's bytes, or its fault, as the pass over its archive gives them."""
    found = {}
    scratch = Scratch()
    for item in found_in(list(map(str, sources)), **options).items(reader=scratch.archive_reader):
        try:
            with item.made_local(scratch) as path, open(path, "rb") as file:
                found[item.key] = file.read()
        except BadFileError as error:
            found[item.key] = f"{error.code}: {error}"
    return found


@pytest.mark.parametrize("ending", ["tar", "tar.gz", "tar.bz2", "tar.xz", "tar.zst"])
def test_a_shard_gives_its_videos_whatever_their_names(ending, tmp_path):
    members = [
        ("./a.mp4", CLEAN),
        ("a.json", b"{}"),
        ("../../b.MP4", FAULTY),
        ("/c#d.mp4", b"c"),
        ("a.mp4", b"2"),
    ]
    path = shard(tmp_path / f"s.{ending}", members)
    if ending == "tar.zst":
        path.write_bytes(zstd.compress(path.read_bytes()))
    names = [f"s.{ending}#{name}" for name in ("a.mp4", "../../b.MP4", "/c#d.mp4", "a.mp4 (2)")]
    found = contents(path)
    assert found.pop(path.name) == "repeated-member: a.mp4 is in the shard 2 times"
    assert found == dict(zip(names, [CLEAN, FAULTY, b"c", b"2"], strict=True))
    assert contents(*(tmp_path / name for name in names[2::-2])) == {names[2]: b"c", names[0]: CLEAN}


@pytest.mark.parametrize("ending", ["tar", "tar.gz"])
def test_a_shard_cut_anywhere_is_an_error_that_says_where(ending, tmp_path):
    members = {f"{number}.mp4": os.urandom(2000) for number in range(3)}
    whole = shard(tmp_path / f"s.{ending}", members).read_bytes()
    for length in range(64, 3 * 2560 + 1 if ending == "tar" else len(whole), 64):
        (tmp_path / f"s.{ending}").write_bytes(whole[:length])
        found = contents(tmp_path)
        kept = [name for name, data in members.items() if found.get(f"s.{ending}#{name}") == data]
        assert kept == list(members)[: len(kept)] and len(kept) >= length // 2560
        assert found[f"s.{ending}"].startswith("truncated: the shard is cut off")
        assert length % 2560 or ending != "tar" or found["s.tar"].endswith(f"after the member {kept[-1]}")


def test_what_a_reader_of_shards_would_pass_over_is_an_error(tmp_path):
    whole = shard(tmp_path / "joined.tar", {"a.mp4": b"a"}).read_bytes()
    (tmp_path / "joined.tar").write_bytes(whole * 2)
    (tmp_path / "spoiled.tar").write_bytes(whole[:1024] + b"x" * 512 + whole)
    (tmp_path / "pointer.tar").write_text("version https://git-lfs.github.com/spec/v1\n")
    with tarfile.open(tmp_path / "linked.tar", "w") as archive:
        link = tarfile.TarInfo("a.mp4")
        link.type, link.linkname = tarfile.SYMTYPE, "/etc/passwd"
        archive.addfile(link)
    found = contents(tmp_path)
    assert "no reader sees what follows" in found["joined.tar"] and "git lfs pull" in found["pointer.tar"]
    assert "damaged after the member a.mp4" in found["spoiled.tar"] and "a link" in found["linked.tar#a.mp4"]


def test_braces_name_shards_and_a_missing_one_is_a_finding(tmp_path):
    shard(tmp_path / "s-00.tar", {"a.mp4": b"a"})
    (tmp_path / "list.txt").write_text("s-00.tar\ns-01.tar\n")
    expected = {"s-00.tar#a.mp4": b"a", "s-01.tar": "missing: the file does not exist"}
    assert contents(tmp_path / "s-{00..01}.tar") == contents(tmp_path / "list.txt") == expected


def test_parquet_gives_its_videos_and_not_its_pictures(tmp_path):
    (tmp_path / "beside.mp4").write_bytes(b"beside")
    cells = [{"bytes": CLEAN, "path": None}, {"bytes": None, "path": "beside.mp4"}, None]
    picture = {"bytes": b"\x89PNG", "path": "a.png"}
    path = parquet(tmp_path / "a.parquet", left=cells, image=[picture] * 3, videos=[[b"x", b"y"], [], [b"z"]])
    assert contents(path) == {
        "a.parquet#0:left": CLEAN,
        "a.parquet#0:videos[0]": b"x",
        "a.parquet#0:videos[1]": b"y",
        "a.parquet#1:left": b"beside",
        "a.parquet#2:left": "missing: the cell is null",
        "a.parquet#2:videos[0]": b"z",
    }
    assert contents(f"{path}#2:videos[0]") == {"a.parquet#2:videos[0]": b"z"}
    path.write_bytes(path.read_bytes()[:-20])
    assert "is cut off" in contents(path)["a.parquet"]


def test_cells_that_only_name_files_make_a_list(tmp_path):
    kind = pyarrow.struct({"bytes": pyarrow.binary(), "path": pyarrow.string()})
    path = parquet(tmp_path / "a.parquet", video=pyarrow.array([{"path": "a.mp4"}], kind))
    assert paths_of(found_in([str(path)])) == [str(tmp_path / "a.mp4")]


def test_an_item_that_would_not_fit_is_refused_before_it_is_copied(tmp_path):
    header = tarfile.TarInfo("huge.mp4")
    header.size = 1 << 50
    (tmp_path / "s.tar").write_bytes(header.tobuf())
    with (
        pytest.raises(OverLimitError, match="set TMPDIR"),
        next(found_in([str(tmp_path)]).items()).made_local(),
    ):
        pytest.fail("it was copied")


@pytest.mark.slow
def test_check_resume_report_and_inspect(tmp_path):
    (data := tmp_path / "data").mkdir()
    (scratch := tmp_path / "scratch").mkdir()
    shard(data / "s.tar.gz", {"a.mp4": CLEAN, "b.mp4": FAULTY})
    parquet(data / "p.parquet", video=[CLEAN])
    run, before, env = tmp_path / "run", snapshot(data), {"TMPDIR": str(scratch)}
    first = check(data, "--out", run, loaders=["pyav"], env=env)
    statuses = {path: record["status"] for path, record in first.records.items()}
    assert statuses == {"p.parquet#0:video": "ok", "s.tar.gz#a.mp4": "ok", "s.tar.gz#b.mp4": "error"}
    assert (str(scratch) in first.out, list(scratch.iterdir()), snapshot(data)) == (False, [], before)
    assert not any(CLEAN[-500:] in content for content in snapshot(run).values())
    assert "Resumed: 3" in check(data, "--out", run, loaders=["pyav"]).err
    assert vidcheck("report", run, "--format", "bad").out == "s.tar.gz#b.mp4\n"
    assert "wrong-frame" in vidcheck("inspect", f"{data}/s.tar.gz#b.mp4", "--loader", "pyav").out

    shard(data / "s.tar.gz", {"a.mp4": CLEAN})
    assert vidcheck("report", run, "--format", "good").out == "p.parquet#0:video\n"
    assert "Forgotten: 1" in check(data, "--out", run, loaders=["pyav"]).err
    assert "The list is empty" in vidcheck("report", run, "--format", "bad").err


@pytest.mark.parametrize("shards", [1, 8])
@pytest.mark.slow
def test_shards_of_a_run_and_samples_divide_the_members(shards, tmp_path):
    for number in range(shards):
        shard(tmp_path / f"{number}.tar", {f"{name}.mp4": b"" for name in range(16 // shards)})
    parts = [set(check(tmp_path, "--quick", "--shard", f"{part}/2").records) for part in (0, 1)]
    assert (len(parts[0] | parts[1]), parts[0] & parts[1], all(parts)) == (16, set(), True)
    sampled = check(tmp_path, "--quick", "--sample", 3).lines
    assert (len(sampled), sum("unreadable" in codes(record) for record in sampled)) == (16, 3)


def test_a_git_lfs_pointer_is_named(tmp_path):
    (tmp_path / "a.mp4").write_text("version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n")
    assert "git lfs pull" in finding(check(tmp_path, "--quick").record, "unreadable")["message"]
