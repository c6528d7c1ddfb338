"""Servers that refuse, throttle or break off, and what crosses the network."""

import email.utils
import random
import shutil
import socket
import time
import types
from concurrent.futures import ThreadPoolExecutor

import pytest
from hand_built import found_in
from robot_datasets import write_dataset
from storage import parquet, shard, web_server
from support import SAMPLES, check, codes, finding

from vidcheck.errors import CannotCheckError
from vidcheck.sources.archives.reader import ArchiveReader
from vidcheck.sources.items import Scratch
from vidcheck.sources.storage import connections, remote
from vidcheck.sources.storage.stored_files import StorageError, StoredFile

pytestmark = pytest.mark.slow

CLEAN = SAMPLES / "h264_clean.mp4"


def touched(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(b"x")
    return root


def keys_of(source):
    return [item.key for item in found_in([source]).items()]


@pytest.mark.parametrize("status", [403, 404])
def test_a_subfolder_that_cannot_be_listed_is_not_empty(tmp_path, status):
    (touched(tmp_path, "a/1.mp4", "b/deep/2.mp4") / "empty").mkdir()
    with web_server(tmp_path) as server:
        folders, files = remote.tree_under(StoredFile(f"{server.url}/"))
        assert folders == [f"{server.url}/{name}" for name in ("a", "b", "b/deep", "empty")]
        assert [place.stamp().bytes for place in files] == [1, 1]
        server.statuses["b/deep/"] = [status] * 9
        with pytest.raises(StorageError, match="b/deep/ cannot be listed"):
            remote.tree_under(StoredFile(f"{server.url}/"))
        for source in ("", "**/*.mp4", "*/*/*.mp4"):
            with pytest.raises(CannotCheckError, match="b/deep/ cannot be listed"):
                found_in([f"{server.url}/{source}"], allow_empty=True)
        assert keys_of(f"{server.url}/*/*.mp4") == ["a/1.mp4"]


def test_a_name_with_brackets_is_no_pattern(tmp_path):
    touched(tmp_path, "title [id].mp4", "title i.mp4", "gone i.mp4", "take1.mp4", "set[1]/a [x].mp4")
    assert keys_of(tmp_path / "title [id].mp4") == keys_of(tmp_path / "* [id].mp4") == ["title [id].mp4"]
    assert keys_of(tmp_path / "set[1]/*.mp4") == ["a [x].mp4"]
    assert keys_of(tmp_path / "take[12].mp4") == ["take1.mp4"]
    with pytest.raises(ValueError, match="does not exist"):
        keys_of(tmp_path / "gone [id].mp4")
    with web_server(tmp_path) as server:
        assert keys_of(f"{server.url}/title [id].mp4") == ["title [id].mp4"]
        assert keys_of(f"{server.url}/* [id].mp4") == ["title%20%5Bid%5D.mp4"]


def test_a_body_without_a_length_is_not_blamed_for_being_cut(corpus):
    root = corpus({"a.mp4": "h264_clean.mp4"})
    shard(root / "s.tar", {"a.mp4": CLEAN})
    parquet(root / "p.parquet", video=[CLEAN.read_bytes()])
    with web_server(root) as server:
        server.states_lengths = False
        assert [record["status"] for record in check(f"{server.url}/", loaders=["pyav"]).lines] == ["ok"] * 3
        server.most_bytes = 3000
        outcome = check(f"{server.url}/", loaders=["pyav"])
    assert (outcome.code, {record["status"] for record in outcome.lines}) == (3, {"unchecked"})
    assert all("stated no length" in finding(record, "not-checked")["message"] for record in outcome.lines)


def test_a_list_without_a_length_is_not_taken_in_part(tmp_path):
    (tmp_path / "list.txt").write_text("a.mp4\nb.mp4\n")
    with web_server(tmp_path) as server:
        server.states_lengths = False
        place = StoredFile(f"{server.url}/list.txt", known_stamp=remote.Stamp())
        server.cuts = [len("a.mp4\n")]
        with pytest.raises(StorageError, match="a second one gave more"), place.open() as file:
            file.read()


def test_a_server_that_refuses_what_is_absent_still_gives_what_is_there(tmp_path):
    with web_server(touched(tmp_path, "clips/1234", "clips/a.mp4")) as server:
        server.status_if_absent = 403
        assert keys_of(f"{server.url}/clips/1234") == ["1234"]
        assert keys_of(f"{server.url}/clips/") == ["a.mp4"]
        touched(tmp_path, "clips/meta/info.json")
        server.statuses["clips/meta/info.json"] = [403] * 9
        with pytest.raises(CannotCheckError, match="403"):
            keys_of(f"{server.url}/clips/")


def test_a_refusal_ends_the_numbered_tables_of_a_lerobot_dataset(tmp_path):
    root = write_dataset(tmp_path / "set", "v3.0", [None, None])
    with web_server(root) as server:
        server.status_if_absent = 403
        assert keys_of(server.url) == keys_of(root) != []


def test_s3_without_the_right_to_list(tmp_path):
    (tmp_path / "corpus").mkdir()
    shutil.copy(CLEAN, tmp_path / "corpus/title [id].mp4")
    with web_server(tmp_path) as server:
        server.status_if_absent, server.statuses["corpus"] = 403, [403] * 99
        env = {
            "AWS_ENDPOINT_URL": server.url,
            "AWS_ACCESS_KEY_ID": "dummy-key",
            "AWS_SECRET_ACCESS_KEY": "dummy-secret",
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
        }
        sources = ["s3://corpus/title [id].mp4", "s3://corpus/gone.mp4"]
        records = check(*sources, loaders=["pyav"], env=env).records
    assert records["title [id].mp4"]["status"] == "ok"
    assert codes(records["gone.mp4"]) == {"not-checked"}
    assert "s3:ListBucket" in finding(records["gone.mp4"], "not-checked")["message"]


def test_a_private_hub_repository_is_not_missing():
    class RepositoryNotFoundError(OSError):
        pass

    place = StoredFile("hf://datasets/me/set/a.mp4")
    with pytest.raises(StorageError, match="If the repo is private"), connections.translated(place):
        raise FileNotFoundError("If the repo is private, log in") from RepositoryNotFoundError()


@pytest.mark.parametrize(("header", "waited_seconds"), [("2", 2), ("86400", 5), ("soon", 0.2)])
def test_retry_after_is_honoured_up_to_the_timeout(tmp_path, monkeypatch, header, waited_seconds):
    waits = []

    async def sleep(seconds):
        waits.append(seconds)

    monkeypatch.setattr("aiohttp_retry.client.asyncio", types.SimpleNamespace(sleep=sleep))
    with web_server(touched(tmp_path, "a.mp4")) as server:
        server.statuses["a.mp4"], server.headers["Retry-After"] = [429], header
        assert StoredFile(f"{server.url}/a.mp4", timeout_seconds=5).stamp().bytes == 1
    assert waits == [waited_seconds]


def test_retry_after_may_be_a_date():
    assert (
        3000
        < connections.retry_after_seconds(email.utils.formatdate(time.time() + 3600, usegmt=True))
        <= 3600
    )


def test_a_dead_host_is_left_alone_by_all_threads(monkeypatch):
    monkeypatch.setattr(connections, "_HTTP_TRIES", 1)
    monkeypatch.setattr(connections, "_down_until", {})

    def failure(url):
        with pytest.raises(StorageError) as raised:
            StoredFile(url, timeout_seconds=7).stamp()
        return str(raised.value)

    with socket.socket() as deaf, ThreadPoolExecutor(4) as pool:
        deaf.bind(("127.0.0.1", 0))
        urls = [f"http://127.0.0.1:{deaf.getsockname()[1]}/{number}.mp4" for number in range(40)]
        failures = list(pool.map(failure, urls))
    assert 3 <= sum("3 times in a row" not in text for text in failures) <= 6


@pytest.mark.parametrize("serves_ranges", [False, True])
def test_a_parquet_file_crosses_the_network_once(tmp_path, serves_ranges):
    cells = [CLEAN.read_bytes() + random.Random(row).randbytes(200_000) for row in range(6)]
    table = parquet(tmp_path / "p.parquet", video=cells)
    with web_server(tmp_path) as server:
        server.serves_ranges, reader, copies = serves_ranges, ArchiveReader(), []
        for item in found_in([f"{server.url}/p.parquet"]).items(reader=reader):
            with item.made_local(Scratch(archive_reader=reader)) as path, open(path, "rb") as copy:
                copies.append(copy.read())
    assert copies == cells
    assert sum(server.sent_bytes) <= table.stat().st_size + 1  # one byte asks whether it serves ranges
