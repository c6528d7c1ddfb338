"""Which URLs are one video, and what of them is stored."""

import json
import re
import subprocess
import sys

import pytest
from hand_built import found_in, paths_of
from storage import downloads, shard, web_server
from support import SAMPLES, check, snapshot, vidcheck

from vidcheck.errors import UsageError
from vidcheck.sources.storage.urls import former_addresses, holds_secret, public

pytestmark = pytest.mark.slow

CLEAN = SAMPLES / "h264_clean.mp4"
SIGNINGS = [
    "X-Amz-Algorithm=A&X-Amz-Credential={0}&X-Amz-Date={0}&X-Amz-Security-Token={0}&X-Amz-Signature={0}",
    "AWSAccessKeyId={0}&Expires={0}&Signature={0}",
    "X-Goog-Credential={0}&X-Goog-Date={0}&X-Goog-Signature={0}",
    "GoogleAccessId={0}&Expires={0}&Signature={0}",
    "sv=1&sp=r&st={0}&se={0}&skoid={0}&sig={0}",
    "Policy={0}&Key-Pair-Id={0}&Signature={0}",
    "temp_url_sig={0}&temp_url_expires={0}",
    "token={0}&expires={0}",
    "access_token={0}",
    "api_key={0}",
]


@pytest.mark.parametrize("signing", SIGNINGS)
@pytest.mark.parametrize("plain", ["https://host/a.mp4", "https://host/get?file=hockey_1.mp4"])
def test_a_url_that_is_signed_again_is_the_same_video(plain, signing):
    for secret in ("ONE", "TWO"):
        url = plain + ("&" if "?" in plain else "?") + signing.format(secret)
        assert public(url) == plain
        assert holds_secret(json.dumps({"poster": url}).replace("/", "\\/").replace("&", "\\u0026"))
    assert not holds_secret(json.dumps({"poster": plain, "text": "who? me@host"}))


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("https://me:pass@host/a.mp4", "https://host/a.mp4"),
        ("https://host/s.tar?v=1&Signature=2#a.mp4", "https://host/s.tar?v=1#a.mp4"),
        ("s3://key:secret@bucket/a?.mp4", "s3://bucket/a?.mp4"),
        ("hf://datasets/me/set@main/a.mp4", "hf://datasets/me/set@main/a.mp4"),
    ],
)
def test_an_address_holds_no_secret(url, shown):
    assert public(url) == public(shown) == shown


@pytest.mark.parametrize(
    "query",
    [
        "file=hockey_1.mp4",
        "key=a.mp4",
        "f=s.tar",
        "f=a.flv",
        "a.mp4",
        "id=7",
        "split=a",
        "dl=1",
        "download=true",
    ],
)
def test_names_and_harmless_parameters_stay_readable(query):
    assert public(f"http://host/get?{query}") == f"http://host/get?{query}"


@pytest.mark.parametrize(
    "query",
    [
        "token={}",
        "key={}",
        "v=1&token={}",
        "url=http://me:{}@other/a.mp4",
        "sas={}",
        "{}",
        "id=1;sas={}",
        "dl=1&x={}",
        "file=b%3Fsas%3D{}",
    ],
)
def test_a_secret_that_may_name_the_video_is_hidden_and_keeps_two_apart(query):
    first, second = (public(f"http://host/download?{query.format(secret)}") for secret in ("ONE", "TWO"))
    assert public(first) == first != second
    assert "ONE" not in first


@pytest.mark.parametrize(
    ("url", "former"),
    [
        ("http://host/get?id=1&token=a", ["http://host/get?~06f83836"]),
        ("http://host/a.mp4?sas=1&sig=2", ["http://host/a.mp4?sas=1", "http://host/a.mp4"]),
        ("http://me:pass@host/get?file=hockey_1.mp4", ["http://host/get"]),
        ("http://host/get?~06f83836", []),
        ("http://host/a.mp4?X-Amz-Signature=1", []),
        ("s3://bucket/a?.mp4", []),
    ],
)
def test_the_former_address_is_the_one_that_was_stored(url, former):
    assert former_addresses(url) == former


def test_two_queries_get_two_verdicts_and_a_new_signature_resumes(corpus, tmp_path):
    root = corpus({"good.mp4": "h264_clean.mp4"})
    (root / "bad.mp4").write_bytes(b"no video")
    listed, run = tmp_path / "list.txt", tmp_path / "run"
    with web_server(root) as server:
        for secret in ("SECRET1", "SECRET2"):
            paths = [f"/get?file=hockey_{number}.mp4&token={secret}" for number in (1, 2)]
            server.aliases = dict(zip(paths, ["/bad.mp4", "/good.mp4"], strict=True))
            listed.write_text("".join(f"{server.url}{path}\n" for path in paths))
            downloads(server)
            outcome = check(listed, "--out", run, loaders=["pyav"])
            assert {key.rpartition("/")[2]: record["status"] for key, record in outcome.records.items()} == {
                "get?file=hockey_1.mp4": "error",
                "get?file=hockey_2.mp4": "ok",
            }
        assert paths[1] not in downloads(server)
    assert b"SECRET" not in b"".join([*snapshot(run).values(), outcome.out.encode(), outcome.err.encode()])
    assert vidcheck("report", run, "--format", "good").out == f"{server.url}{paths[1]}\n"


def test_two_files_that_only_a_token_tells_apart_never_share_a_key(tmp_path):
    (tmp_path / "a").write_bytes(b"one")
    (tmp_path / "b").write_bytes(b"another")
    with web_server(tmp_path) as server:
        server.aliases = {"/v.mp4?token=1": "/a", "/v.mp4?token=2": "/a", "/v.mp4?token=3": "/b"}
        first, again, other = (server.url + path for path in server.aliases)
        assert paths_of(found_in([first, again])) == [f"{server.url}/v.mp4"]
        with pytest.raises(UsageError, match="differ only in a secret"):
            found_in([first, other])


def test_a_list_with_a_signed_url_in_any_column_is_not_copied(tmp_path):
    listed = tmp_path / "list.csv"
    listed.write_text(f"path,poster\n{CLEAN},https://host/a.jpg?Signature=SECRET\n")
    assert check(listed, "--quick", "--out", tmp_path / "run").code == 0
    assert b"SECRET" not in b"".join(snapshot(tmp_path / "run").values())


def test_a_query_goes_with_the_files_of_a_folder_and_the_members_of_a_shard(tmp_path):
    (tmp_path / "kind").mkdir()
    shard(tmp_path / "kind/s.tar", {"a.mp4": CLEAN})
    with web_server(tmp_path) as server:
        for source in (
            "/?v=1&token=SECRET",
            "/*/*.tar?v=1&token=SECRET",
            "/kind/s.tar?v=1&token=SECRET#a.mp4",
        ):
            (item,) = found_in([server.url + source], server.url).items()
            assert item.key == "kind/s.tar?v=1#a.mp4"
            with item.made_local() as path, open(path, "rb") as copy:
                assert copy.read() == CLEAN.read_bytes()
            assert all(path.endswith("?v=1&token=SECRET") for path in downloads(server))


def test_a_baseline_with_former_keys_still_holds(corpus, tmp_path):
    baseline = tmp_path / "baseline.json"
    with web_server(corpus({"a.mp4": "h264_clean.mp4"})) as server:
        flags = [
            f"--vidcheck={server.url}/a.mp4?id=1",
            "--vidcheck-loader=pyav",
            f"--vidcheck-baseline={baseline}",
        ]
        command = [sys.executable, "-m", "pytest", "-q", *flags]
        subprocess.run([*command, "--vidcheck-update"], cwd=tmp_path, check=True, capture_output=True)
        stored = json.loads(baseline.read_text())
        entry = stored["videos"].pop("a.mp4?id=1")
        entry["pyav"]["frames_decoded"] += 1
        stored["videos"]["a.mp4?~06f83836"] = entry
        baseline.write_text(json.dumps(stored))
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 1
    assert "--vidcheck-update accepts this" in done.stdout


def test_a_former_key_that_two_videos_shared_makes_neither_good(corpus, tmp_path):
    listed, run = tmp_path / "list.txt", tmp_path / "run"
    with web_server(corpus({"a.mp4": "h264_clean.mp4", "b.mp4": "h264_clean.mp4"})) as server:
        paths = ["a.mp4?file=hockey_1", "a.mp4?file=hockey_2", "b.mp4?file=hockey_3"]
        listed.write_text("".join(f"{server.url}/{path}\n" for path in paths))
        check(listed, "--out", run, loaders=["pyav"])
        (records,) = run.glob("records/*")
        records.write_text(re.sub(r"\?file=hockey_\d", "", records.read_text()))
        assert vidcheck("report", run, "--format", "good").out == f"{server.url}/{paths[2]}\n"


def test_an_unknown_parameter_is_kept_only_in_the_users_own_list(corpus, tmp_path):
    listed, run, dest = tmp_path / "lists/list.txt", tmp_path / "run", tmp_path / "dest"
    listed.parent.mkdir()
    with web_server(corpus({"a.mp4": "h264_clean.mp4"})) as server:
        listed.write_text(f"{server.url}/a.mp4?sas=SECRET\n{server.url}/a.mp4?dl=1\n")
        outcomes = [
            check(listed, "--out", run, loaders=["pyav"]),
            vidcheck("report", run, "--format", "html", "--output", tmp_path / "page.html"),
            vidcheck("fix", run, "--whole", "--dest", dest),
        ]
        assert [outcome.code for outcome in outcomes] == [0, 0, 0]
        assert set(downloads(server)) == {"/a.mp4?sas=SECRET", "/a.mp4?dl=1"}
    assert (dest / "list.txt").read_text() == listed.read_text()  # training needs the whole URLs
    (dest / "list.txt").unlink()
    assert vidcheck("report", run, "--format", "good").out == listed.read_text()
    written = [*snapshot(run).values(), *snapshot(dest).values(), (tmp_path / "page.html").read_bytes()]
    assert b"SECRET" not in b"".join(written)
    assert not any("SECRET" in outcome.out + outcome.err for outcome in outcomes)
