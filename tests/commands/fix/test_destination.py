"""`fix --whole` never costs a file, and loses no label. Nothing here is mended, so ffmpeg is not needed."""

import contextlib
import csv
import json
import os
import resource
import shutil
import tarfile

import pytest
import yaml
from storage import s3_server, shard, web_server
from support import SAMPLES, check, snapshot, vidcheck

from vidcheck.commands.fix.whole.dataset_cards import updated_card
from vidcheck.commands.fix.whole.layout import Layout

pytestmark = pytest.mark.slow

WHOLE, LOST = "h264_clean.mp4", "h264_truncated.mp4"
CLEAN = (SAMPLES / WHOLE).read_bytes()


@pytest.fixture
def checked(tmp_path):
    """Checks sources, and gives a function that runs `fix --whole` on that run."""

    def run_check(*sources, out="run", env=None):
        check(*sources, "--out", tmp_path / out, "--jobs", 1, loaders=["pyav"], env=env)

        def fix(*flags, dest=tmp_path / "ready", **options):
            return vidcheck("fix", tmp_path / out, "--dest", dest, "--whole", *flags, env=env, **options)

        return fix

    return run_check


def names(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*"))


def left_out(folder):
    with open(folder / "left-out.tsv", newline="") as file:
        return dict(csv.reader(file, delimiter="\t"))


def test_what_the_user_put_in_the_destination_is_never_touched(corpus, checked, tmp_path):
    root, ready = corpus(dict.fromkeys(["a.mp4", "b.mp4", "c.mp4", "d/e.mp4"], WHOLE)), tmp_path / "ready"
    fix = checked(root)
    assert fix().code == 0
    os.replace(root / "a.mp4", ready / "a.mp4")  # now the only copy
    (ready / "b.mp4").unlink()
    (ready / "b.mp4").write_text("mine")
    shutil.rmtree(ready / "d")
    (ready / "d").symlink_to(root / "d")  # through which a write would reach the corpus
    before = snapshot(root)
    outcome = fix("--copy")
    assert ((ready / "a.mp4").read_bytes(), (ready / "b.mp4").read_text()) == (CLEAN, "mine")
    assert snapshot(root) == before
    assert (outcome.code, sorted(left_out(ready))) == (3, ["a.mp4", "b.mp4", "d/e.mp4"])
    assert "did not put there, has not checked, and leaves alone: a.mp4, b.mp4" in outcome.out


def test_a_copy_whose_original_has_gone_is_set_aside(corpus, checked, tmp_path):
    root = corpus({"a.mp4": WHOLE, "b.mp4": WHOLE})
    fix = checked(root)
    fix("--copy")
    (root / "a.mp4").unlink()
    fix("--copy")
    assert names(tmp_path / "ready") == ["b.mp4", "left-out.tsv"]
    assert (tmp_path / "ready.vidcheck/set-aside/a.mp4").read_bytes() == CLEAN


def test_a_destination_belongs_to_one_corpus_that_is_there(corpus, checked, tmp_path):
    root, ready = corpus({"a.mp4": WHOLE, "b.mp4": WHOLE}), tmp_path / "ready"
    (root / "train.txt").write_text("a.mp4\n")
    (root / "val.txt").write_text("b.mp4\n")
    train, val = checked(root / "train.txt", out="train"), checked(root / "val.txt", out="val")
    train()
    before = names(ready)
    outcome = val()
    assert (outcome.code, "holds another corpus" in outcome.err, names(ready)) == (2, True, before)

    root.rename(tmp_path / "away")
    root.mkdir()
    outcome = train()
    assert (outcome.code, "mounted" in outcome.err, names(ready)) == (3, True, before)
    shutil.copy(tmp_path / "away/train.txt", root)
    checked(root / "train.txt", out="train")  # a nightly check, which finds every video missing
    assert (train().code, names(ready)) == (3, before)

    shutil.copy(tmp_path / "away/a.mp4", root)
    checked(root / "train.txt", out="train")
    shutil.rmtree(ready)
    corpus({"a.mp4": LOST}, folder="ready")
    outcome = train()
    assert (outcome.code, "new or empty" in outcome.err, names(ready)) == (2, True, ["a.mp4"])


def test_a_destination_with_a_journal_of_names_is_taken_up(corpus, checked, tmp_path):
    root, ready = corpus(dict.fromkeys(["x/a.mp4", "x/b.mp4", "x/c.mp4"], WHOLE)), tmp_path / "ready"
    (ready / "x").mkdir(parents=True)
    for name in ("x/a.mp4", "x/b.mp4"):
        (ready / name).symlink_to(root / name)
    os.replace(root / "x/c.mp4", ready / "x/c.mp4")
    (root / "x/b.mp4").unlink()
    (ready / "left-out.tsv").write_text("old\twith errors\n")
    (journal := tmp_path / "ready.vidcheck/placed.jsonl").parent.mkdir()
    journal.write_text('\n["x/a.mp4",""]\n["x/b.mp4",""]\n["x/c.mp4",""]\n["left-out.tsv",""]')
    before = names(ready)
    assert (checked(corpus(WHOLE, folder="other"), out="other-run")().code, names(ready)) == (2, before)
    outcome = checked(root)()
    assert "1 as they were, 0 mended, 0 left out (left-out.tsv)" in outcome.out
    assert (names(ready), left_out(ready)) == (["left-out.tsv", "x", "x/a.mp4", "x/c.mp4"], {})


def test_under_a_read_only_parent_all_work_is_done_inside(tmp_path, monkeypatch):
    (ready := tmp_path / "ready").mkdir()
    assert not Layout.of(ready, "/corpus").works_inside
    monkeypatch.setattr(os, "access", lambda path, _: path == ready)  # root may write anywhere
    assert Layout.of(ready, "/corpus").works_inside


def test_a_destination_that_holds_its_own_journal_has_no_folder_of_vidchecks(corpus, checked, tmp_path):
    fix, ready = checked(corpus({"a/1.mp4": WHOLE})), tmp_path / "ready"
    fix()
    os.replace(tmp_path / "ready.vidcheck/journal.jsonl", ready / ".vidcheck-journal")
    (tmp_path / "ready.vidcheck").rmdir()
    (ready / ".vidcheck-work").mkdir()
    assert fix("--copy").code == 0
    assert names(ready) == [".vidcheck-journal", "a", "a/1.mp4", "left-out.tsv"]
    assert not (tmp_path / "ready.vidcheck").exists()


def test_a_file_that_does_not_fit_is_named_and_the_next_run_goes_on(corpus, checked, tmp_path):
    fix = checked(corpus({"a.mp4": WHOLE}))
    outcome = fix("--copy", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096)))
    assert (outcome.code, f"{tmp_path}/ready/a.mp4 cannot be written" in outcome.err) == (3, True)
    assert (fix("--copy").code, names(tmp_path / "ready")) == (0, ["a.mp4", "left-out.tsv"])


def test_lists_and_cards_in_a_folder_follow_the_videos(corpus, checked, tmp_path):
    root = corpus({"videos/a/1.mp4": WHOLE, "videos/b/=2.mp4": LOST, "=3,@4.mp4": LOST})
    files = {
        "splits/train.txt": "a/1.mp4 0\nb/=2.mp4 1\n",
        "absolute.jsonl": json.dumps({"video": str(root / "videos/a/1.mp4")}) + "\n",
        "from_above.txt": "corpus/videos/a/1.mp4 0\n",
        "splits/captions.txt": "one\ntwo\n",
        "by_name.json": '{\n"=2.mp4": {"label": 1}\n}',
        "videos/b/=2.json": '{"video": "=2.mp4"}',
        "README.md": "---\nlicense: mit\ndataset_info:\n  splits:\n  - num_examples: 3\n---\n# Clips\n",
    }
    for name, text in files.items():
        (root / name).parent.mkdir(exist_ok=True)
        (root / name).write_text(text)
    outcome, ready = checked(root)("--by-position", "splits/captions.txt"), tmp_path / "ready"
    assert (ready / "splits/train.txt").read_text() == "a/1.mp4 0\n"
    assert json.loads((ready / "absolute.jsonl").read_text()) == {"video": str(ready / "videos/a/1.mp4")}
    assert (ready / "from_above.txt").read_text() == "videos/a/1.mp4 0\n"
    assert (ready / "splits/captions.txt").read_text() == "one\n"
    assert "No video is left in videos/b" in outcome.out
    assert not (ready / "videos/b/=2.json").exists()
    assert json.loads((ready / "by_name.json").read_text()) == {}
    _, header, text = (ready / "README.md").read_text().split("---\n")
    assert (yaml.safe_load(header), text) == ({"license": "mit", "dataset_info": {}}, "# Clips\n")
    assert (ready / "left-out.tsv").read_text().startswith('"\'=3,@4.mp4"\t')


def test_a_sample_leaves_whole_and_alone(checked, tmp_path):
    (root := tmp_path / "corpus").mkdir()
    cameras = {f"cam.2024.0{month}.mp4": SAMPLES / (LOST if month == 2 else WHOLE) for month in (1, 2, 3)}
    shard(root / "dots.tar", cameras | {"cam.2024.01.json": b"1", "cam.2024.02.json": b"2"})
    cut = shard(root / "cut.tar", {"0.mp4": CLEAN, "0.json": b"0", "1.mp4": CLEAN, "1.json": b"1" * 9000})
    cut.write_bytes(cut.read_bytes().rstrip(b"\0")[:-4000])
    (root / "shards.txt").write_text("dots.tar\ncut.tar\n")
    outcome, ready = checked(root / "shards.txt")(), tmp_path / "ready"
    members = {}
    for name in (ready / "shards.txt").read_text().split():
        with tarfile.open(ready / name) as archive:
            members[name] = archive.getnames()
    assert members == {
        "dots.tar": ["cam.2024.01.mp4", "cam.2024.03.mp4", "cam.2024.01.json"],
        "cut.tar": ["0.mp4", "0.json"],
    }
    assert "3 as they were, 0 mended, 3 left out" in outcome.out
    assert sorted(left_out(ready)) == ["cut.tar", "cut.tar#1.mp4", "dots.tar#cam.2024.02.mp4"]


def test_a_sidecar_that_is_not_next_to_its_video_leaves_with_it(checked, tmp_path):
    (root := tmp_path / "corpus").mkdir()
    shard(root / "s.tar", {"0.mp4": SAMPLES / LOST, "1.mp4": CLEAN, "1.cls": b"1", "0.cls": b"0"})
    checked(root)()
    with tarfile.open(tmp_path / "ready/s.tar") as archive:
        assert archive.getnames() == ["1.mp4", "1.cls"]


def test_a_download_is_held_to_its_record_whatever_the_server_says(corpus, checked, tmp_path):
    root = corpus({"a.mp4": WHOLE, "b.mp4": WHOLE})
    shard(root / "s.tar", {"0.mp4": CLEAN})
    with web_server(root) as server:
        fix = checked(f"{server.url}/")
        for path in (root / "a.mp4", root / "s.tar"):
            facts, content = path.stat(), path.read_bytes()
            path.write_bytes(content[:2000] + bytes(len(content) - 2000))
            os.utime(path, ns=(facts.st_atime_ns, facts.st_mtime_ns))
        outcome = fix()
    assert (outcome.code, names(tmp_path / "ready")) == (3, ["b.mp4", "left-out.tsv"])
    assert set(left_out(tmp_path / "ready").values()) == {"gone or changed since the check"}


@pytest.mark.parametrize("storage", ["http", pytest.param("s3", marks=pytest.mark.s3)])
def test_a_remote_folder_keeps_its_labels(storage, corpus, checked, tmp_path):
    root = corpus({"a b/1.mp4": WHOLE, "b/2.mp4": LOST, "c/3.mp4": WHOLE})
    (root / "metadata.csv").write_text("file_name,label\na b/1.mp4,0\nb/2.mp4,1\nc/3.mp4,2\n")
    (root / "c/3.txt").write_text("a caption")
    with contextlib.ExitStack() as stack:
        if storage == "s3":
            files = {f"set/{path.relative_to(root)}": path for path in snapshot(root)}
            source, (_, env) = "s3://corpus/set", stack.enter_context(s3_server(files))
        else:
            source, env = stack.enter_context(web_server(root)).url + "/", None
        checked(source, env=env)()
    ready = tmp_path / "ready"
    assert names(ready) == sorted({*names(root), "left-out.tsv"} - {"b/2.mp4"})
    assert (ready / "metadata.csv").read_text() == "file_name,label\na b/1.mp4,0\nc/3.mp4,2\n"


def test_a_card_loses_the_splits_and_files_that_are_gone():
    splits = [{"split": "train", "path": ["a.parquet", "gone.parquet"]}, {"split": "test", "path": "gone-*"}]
    configs = [{"config_name": "all", "data_files": splits}, {"config_name": "small", "data_files": "gone"}]
    card = updated_card(".huggingface.yaml", yaml.dump({"configs": configs}).encode(), lambda p: "gone" in p)
    kept = [{"config_name": "all", "data_files": [{"split": "train", "path": ["a.parquet"]}]}]
    assert yaml.safe_load(card) == {"configs": kept}


def test_a_server_that_half_answers_costs_no_file(corpus, checked, tmp_path):
    root, ready = corpus({"set/a.mp4": WHOLE, "set/b.mp4": WHOLE}), tmp_path / "ready"
    (root / "set/a.txt").write_text("a caption")
    (root / "away.html").write_text("<html>Back soon</html>")
    with web_server(root) as server:
        fix = checked(f"{server.url}/set/")
        fix()
        before = names(ready)
        server.aliases = {"/set/": "/away.html"}
        assert (fix().code, names(ready)) == (3, before)
        server.aliases, server.statuses = {}, {"set/a.txt": [403] * 20}
        assert (fix().code, list(left_out(ready))) == (3, ["a.txt"])
    assert (tmp_path / "ready.vidcheck/set-aside/a.txt").read_text() == "a caption"


def test_a_list_or_an_index_that_is_cut_without_a_length_is_not_taken_for_whole(corpus):
    root = corpus({"a.mp4": WHOLE, "b.mp4": WHOLE})
    (root / "list.txt").write_text("a.mp4\nb.mp4\n")
    with web_server(root) as server:
        server.states_lengths, server.most_bytes = False, 8
        for source in ("list.txt", ""):
            outcome = check(f"{server.url}/{source}", loaders=["pyav"])
            assert (outcome.code, "may have been cut" in outcome.err) == (3, True)
