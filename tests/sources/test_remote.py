"""Videos behind URLs."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from hand_built import found_in
from storage import downloads, parquet, s3_server, shard, web_server
from support import SAMPLES, SHARED, VIDCHECK, check, codes, finding, snapshot, started, vidcheck

from vidcheck.errors import UsageError

CLEAN = SAMPLES / "h264_clean.mp4"


def test_a_missing_library_is_named_with_its_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "fsspec", None)
    with pytest.raises(UsageError, match=r"pip install 'vidcheck\[remote\]' gcsfs"):
        found_in(["gs://bucket/a.mp4"])


@pytest.mark.slow
def test_each_file_is_fetched_once_and_not_again_on_resuming(corpus, tmp_path):
    root = corpus({"my clip.mp4": "h264_clean.mp4"})
    shard(root / "s.tar.gz", {"a.mp4": CLEAN, "b.mp4": CLEAN})
    with web_server(root) as server:
        sources = [f"{server.url}/{name}" for name in ("my clip.mp4", "s.tar.gz")]
        records = check(*sources, "--out", tmp_path / "run", loaders=["pyav"]).records
        assert [records[key]["status"] for key in ("my clip.mp4", "s.tar.gz#a.mp4", "s.tar.gz#b.mp4")] == [
            "ok"
        ] * 3
        assert downloads(server) == ["/my%20clip.mp4", "/s.tar.gz"]
        assert "Resumed: 3" in check(*sources, "--out", tmp_path / "run", loaders=["pyav"]).err
        assert downloads(server) == []


@pytest.mark.slow
def test_a_list_of_signed_urls_leaves_no_secret_and_no_failure_is_blamed_on_a_video(corpus, tmp_path):
    root = corpus({f"{name}.mp4": "h264_clean.mp4" for name in ("good", "throttled", "refused")})
    listed, run = tmp_path / "list.txt", tmp_path / "run"
    with web_server(root) as server:
        server.statuses |= {"throttled.mp4": [503, 429], "refused.mp4": [403] * 9}
        signed = server.url.replace("//", "//me:SECRET@") + "/{}.mp4?X-Amz-Signature=SECRET%2F 7\n"
        rows = [*map(signed.format, ("good", "throttled", "refused", "gone")), f"file://{root}/good.mp4 7\n"]
        listed.write_text("".join(rows))
        outcome = check(listed, "--out", run, loaders=["pyav"])
        assert "/good.mp4?X-Amz-Signature=SECRET%2F" in downloads(server)
    records = {path.rpartition("/")[2]: record for path, record in outcome.records.items() if "://" in path}
    assert [records[f"{name}.mp4"]["status"] for name in ("good", "throttled", "refused")] == [
        "ok",
        "ok",
        "unchecked",
    ]
    assert (
        codes(records["gone.mp4"]),
        "403" in finding(records["refused.mp4"], "not-checked")["message"],
    ) == ({"missing"}, True)
    assert b"SECRET" not in b"".join([*snapshot(run).values(), outcome.out.encode(), outcome.err.encode()])
    assert vidcheck("report", run, "--format", "good").out == rows[0] + rows[1] + rows[4]


def test_a_transfer_that_breaks_off_is_no_damage(corpus):
    root = corpus("h264_clean.mp4")
    shard(root / "s.tar", {"a.mp4": CLEAN, "b.mp4": CLEAN})
    parquet(root / "p.parquet", video=[CLEAN.read_bytes()])
    with web_server(root) as server:
        assert len(check(f"{server.url}/", "--quick").lines) == 4
        server.most_bytes = 3000
        outcome = check(f"{server.url}/", "--quick")
    assert (outcome.code, {record["status"] for record in outcome.lines}) == (3, {"unchecked"})


@pytest.mark.slow
def test_a_root_may_be_a_url(corpus, tmp_path):
    (tmp_path / "list.csv").write_text("path,label\nkind/a #1.mp4,0\n")
    with web_server(corpus({"kind/a #1.mp4": "h264_clean.mp4"})) as server:
        record = check(
            tmp_path / "list.csv", "--root", server.url, "--out", tmp_path / "run", loaders=["pyav"]
        ).record
    assert record["status"] == "ok"
    assert vidcheck("report", tmp_path / "run", "--format", "good").out == (tmp_path / "list.csv").read_text()


@pytest.mark.s3
def test_s3_by_prefix_and_pattern_and_with_the_server_stopped_midway(tmp_path):
    files = {f"videos/{number:02}.mp4": CLEAN for number in range(12)}
    files["more/p.parquet"] = parquet(tmp_path / "p.parquet", video=[CLEAN.read_bytes()])
    files["more/s.tar"] = shard(tmp_path / "s.tar", {"a.mp4": CLEAN})
    with s3_server(files) as (server, env):
        records = check(
            "s3://corpus/more",
            "s3://corpus/videos/0[12].mp4",
            "s3://corpus/gone.mp4",
            loaders=["pyav"],
            env=env,
        ).records
        assert {path: record["status"] for path, record in records.items()} == {
            **dict.fromkeys(
                ["more/p.parquet#0:video", "more/s.tar#a.mp4", "videos/01.mp4", "videos/02.mp4"], "ok"
            ),
            "gone.mp4": "error",
        }
        flags = [
            "s3://corpus/videos",
            "--loader",
            "pyav",
            "--jobs",
            "1",
            "--format",
            "jsonl",
            "--out",
            tmp_path / "run",
        ]
        with started([*VIDCHECK, "check", *flags], env=os.environ | env, stdout=subprocess.PIPE) as run:
            lines = [run.stdout.readline()]
            server.kill()
            statuses = [json.loads(line)["status"] for line in [*lines, *run.stdout]]
            assert (run.wait(), len(statuses), set(statuses)) == (3, 12, {"ok", "unchecked"})
    assert b"dummy-" not in b"".join(snapshot(tmp_path / "run").values())


@pytest.mark.s3
def test_s3_names_with_brackets_and_empty_folders(tmp_path):
    (empty := tmp_path / "empty").touch()
    names = ["v/title [id].mp4", "v/title i.mp4", "v/take[1].mp4", "v/take1.mp4", "v/deep/er/a.mp4"]
    with s3_server(dict.fromkeys(names, CLEAN) | {"v/none/": empty}) as (_, env):
        sources = ["title [id].mp4", "take[1].mp4", "*/*/*.mp4"]
        records = check(*(f"s3://corpus/v/{source}" for source in sources), "--quick", env=env).records
        assert sorted(records) == ["deep/er/a.mp4", "take[1].mp4", "title [id].mp4"]
        program = (
            "from vidcheck.sources.storage import remote, stored_files\n"
            "folders, files = remote.tree_under(stored_files.StoredFile('s3://corpus/v'))\n"
            "print(*folders, len(files))"
        )
        listed = subprocess.check_output([sys.executable, "-c", program], env=os.environ | env, text=True)
    assert listed.split() == ["s3://corpus/v/deep", "s3://corpus/v/deep/er", "s3://corpus/v/none", "5"]


@pytest.mark.s3
@pytest.mark.shared
def test_the_fault_videos_get_the_same_verdicts_wherever_they_are_stored(tmp_path):
    every = sorted(path for path in (SHARED / "fault-videos").iterdir() if path.suffix != ".tsv")
    (folder := tmp_path / "videos").mkdir()
    videos = {path.name: Path(shutil.copy(path, folder)) for path in every[::5]}

    def verdicts(source, name_of=lambda path: path.rpartition("#")[2], **options):
        records = check(source, loaders=["pyav"], **options).records
        return {
            name_of(path): (record["status"], record["frames"], codes(record))
            for path, record in records.items()
        }

    expected = verdicts(folder)
    assert {"ok", "error"} <= {status for status, *_ in expected.values()}
    assert verdicts(shard(tmp_path / "s.tar.gz", videos)) == expected
    table = parquet(tmp_path / "p.parquet", 10, video=[path.read_bytes() for path in videos.values()])
    assert (
        verdicts(table, lambda path: list(videos)[int(path.partition("#")[2].partition(":")[0])]) == expected
    )
    with web_server(folder) as server:
        assert verdicts(f"{server.url}/") == expected
    with s3_server(videos) as (_, env):
        assert verdicts("s3://corpus", env=env) == expected
