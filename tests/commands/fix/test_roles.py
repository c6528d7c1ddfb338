"""What `fix --whole` does with each kind of file beside the videos. A video called `bad` is left out."""

import json
import shlex

import pytest
from hand_built import TRUNCATED, curator_of, lay_out, write_run, write_shard
from support import SAMPLES, vidcheck

from vidcheck.curation.plan import CorpusPlan
from vidcheck.results.decisions import Drop, Reason
from vidcheck.results.journal import Answers
from vidcheck.results.manifests import read_manifests
from vidcheck.results.repairs import Repair

VIDEOS = ["jump/a.mp4", "jump/bad.mp4", "run/c.mp4", "run/d.mp4"]
IN_ORDER = "one\ntwo\nthree\nfour\n"


@pytest.fixture
def fix(tmp_path):
    """Lays out a corpus in `c`, and runs `fix --whole` on it into `ready`."""

    def run(files, *flags, videos=VIDEOS, sources=("",)):
        if not (tmp_path / "run").exists():
            lay_out(lay_out(tmp_path / "c", videos), files)
            write_run(tmp_path / "run", *(tmp_path / "c" / source for source in sources))
        return vidcheck("fix", "run", "--dest", "ready", "--whole", *flags, cwd=tmp_path)

    return run


def delivered(tmp_path):
    files = (
        path for path in (tmp_path / "ready").rglob("*") if path.is_file() and path.name != "left-out.tsv"
    )
    return {str(path.relative_to(tmp_path / "ready")): path.read_bytes().decode("latin-1") for path in files}


def rows_of(template, *names):
    return "".join(
        template.format(name=name, stem=name.split("/")[1][:-4], kind=name.split("/")[0]) for name in names
    )


TABLES = {
    "metadata.csv": "file_name,label\n|{name},{kind}\n",
    "metadata.jsonl": '|{{"file_name": "{name}"}}\n',
    "bare.csv": "video,label\n|{stem}.mp4,{kind}\n",
    "ids.csv": "id;label\n|{stem};{kind}\n",
    "splits/trainlist01.txt": "|{name} 1\n",
    "ids.txt": "|{stem}\n",
    "ids.jsonl": '|{{"video_id": "{stem}", "text": "x"}}\n',
}


def test_an_ordinary_corpus_is_asked_nothing_and_loses_only_what_names_a_lost_video(fix, tmp_path):
    def files_for(videos):
        files = {
            name: layout.split("|")[0] + rows_of(layout.split("|")[1], *videos)
            for name, layout in TABLES.items()
        }
        for name in videos:
            stem = name.split("/")[1][:-4]
            files |= dict.fromkeys([f"{name[:-4]}.txt", f"{name}.json", f"{name[:-4]}_pose.npy"], "own")
            files |= dict.fromkeys([f"captions/{stem}.txt", f"frames/{stem}/0001.jpg"], "own")
        return files | {
            "README.md": "See bad.mp4\n",
            "LICENSE": "jump/bad.mp4\n",
            "classInd.txt": "1 jump\n2 run\n",
        }

    outcome = fix(files_for(VIDEOS))
    kept = [name for name in VIDEOS if "bad" not in name]
    assert (outcome.code, outcome.out.count("are links")) == (1, 1), outcome
    assert delivered(tmp_path) == files_for(kept) | {name: name for name in kept}
    assert {path.suffix for path in (tmp_path / "ready").rglob("*") if path.is_symlink()} == {".mp4"}


def test_a_json_object_loses_the_key_of_a_lost_video(fix, tmp_path):
    fix({"labels.json": json.dumps({"a": 1, "bad": 2, "c": 3, "d": 4})})
    assert json.loads(delivered(tmp_path)["labels.json"]) == {"a": 1, "c": 3, "d": 4}


def test_a_healthy_corpus_is_delivered_as_it_is(fix, tmp_path):
    files = {"labels.csv": "video,label\na.mp4,jump\nc.mp4,run\ngone.mp4,run\n", "unknown.bin": "\0"}
    assert fix(files, videos=["jump/a.mp4", "run/c.mp4"]).code == 0
    assert delivered(tmp_path).items() >= files.items()


@pytest.mark.parametrize(("line", "expected"), [(0, "one\nthree\nfour\n"), (1, IN_ORDER)])
def test_each_printed_command_does_what_it_says(line, expected, fix, tmp_path):
    asked = fix({"my prompts.txt": IN_ORDER})
    commands = [shlex.split(text) for text in asked.err.splitlines() if text.startswith("  vidcheck")]
    assert (asked.code, vidcheck(*commands[line][1:], cwd=tmp_path).code) == (2, 1)
    assert delivered(tmp_path)["my prompts.txt"] == expected


def test_the_settings_file_can_answer_and_the_reports_follow_it(fix, tmp_path):
    views = ["lr/a.mp4", "lr/b.mp4", "hr/a.mp4", "hr/bad.mp4"]
    assert fix({}, videos=views).code == 2
    assert "--whole" in vidcheck("report", "run", cwd=tmp_path).out.splitlines()[-1]
    assert "by position" in vidcheck("report", "run", "--format", "good", cwd=tmp_path).err
    lay_out(tmp_path, {"vidcheck.toml": 'by-position = ["c/lr", "c/hr"]\n'})
    assert "Ready to train on: 2 of 4" in vidcheck("report", "run", cwd=tmp_path).out
    assert vidcheck("report", "run", "--format", "good", cwd=tmp_path).out.count("a.mp4") == 2
    assert (fix({}).code, sorted(delivered(tmp_path))) == (1, ["hr/a.mp4", "lr/a.mp4"])


@pytest.mark.parametrize(
    ("videos", "is_asked"),
    [
        (["x/1.mp4", "x/bad.mp4", "y/1.mp4", "y/2.mp4"], False),
        (["train/bad.mp4", "train/ok.mp4", "val/bad.mp4", "val/ok.mp4", "train/x.mp4"], False),
        (["1_lr.mp4", "1_bad.mp4", "2_lr.mp4", "2_bad.mp4"], True),
        (["input/i1.mp4", "input/bad.mp4", "target/t1.mp4", "target/t2.mp4"], True),
    ],
)
def test_what_may_be_views_is_asked_about(videos, is_asked, fix):
    assert (fix({}, videos=videos).code == 2) == is_asked


def test_two_lists_of_one_length_are_asked_about_unless_a_pipeline_pairs_them(fix, tmp_path):
    lists = {"first.txt": "jump/a.mp4 0\njump/bad.mp4 1\n", "second.txt": "run/c.mp4 0\nrun/d.mp4 1\n"}
    assert fix(lists, sources=lists).code == 2
    (writer,) = (tmp_path / "run/writers").iterdir()
    lockstep = [[[str(tmp_path / "c" / name)] for name in lists]]
    writer.write_text(json.dumps(json.loads(writer.read_text()) | {"lockstep": lockstep}))
    assert read_manifests(tmp_path / "run")[0].lockstep
    assert (
        vidcheck("report", tmp_path / "run", "--format", "good", "--list", tmp_path / "c/second.txt").out
        == "run/c.mp4 0\n"
    )
    assert (fix({}).code, delivered(tmp_path)["second.txt"]) == (1, "run/c.mp4 0\n")


def test_names_that_sort_in_two_ways_are_not_paired_by_a_guess(fix):
    outcome = fix({"p.txt": "a\nb\nc\n"}, "--by-position", "p.txt", videos=["1.mp4", "2bad.mp4", "10.mp4"])
    assert (outcome.code, "as numbers" in outcome.err) == (2, True)


def test_a_name_that_can_mean_a_lost_video_or_a_kept_one_is_asked_about(fix, tmp_path):
    write_shard(tmp_path / "c/s.tar", ["bad/x.mp4", "good/x.mp4"])
    lay_out(tmp_path / "c", {"t.csv": "video,n\nx.mp4,1\n"})
    write_run(tmp_path / "run", tmp_path / "c", findings_of=lambda key: [TRUNCATED] * ("bad" in key))
    assert "t.csv" in fix({}).err


def test_a_video_that_cannot_be_delivered_takes_its_partner_along(fix, tmp_path):
    views, answers = (
        ["lr/a.mp4", "lr/b.mp4", "hr/a.mp4", "hr/b.mp4"],
        ["--by-position", "lr", "--by-position", "hr"],
    )
    fix({}, *answers, videos=views)
    (tmp_path / "ready/lr/a.mp4").unlink()
    (tmp_path / "ready/lr/a.mp4").write_text("mine")
    fix({})
    assert delivered(tmp_path) == {"lr/a.mp4": "mine", "lr/b.mp4": "lr/b.mp4", "hr/b.mp4": "hr/b.mp4"}


@pytest.mark.parametrize(
    ("moved", "lost"),
    [({}, None), ({"retimed": True}, Reason.SHIFTED), ({"reindexed": True}, Reason.SHIFTED)],
)
@pytest.mark.parametrize("source", ["", "pairs.csv"])
def test_no_cure_shifts_one_video_against_its_partner(source, moved, lost, tmp_path):
    root = lay_out(tmp_path / "c", ["lr/bad.mp4", "hr/a.mp4"])
    if source:
        lay_out(root, {source: "video,target_video\nlr/bad.mp4,hr/a.mp4\n"})
    repair = Repair(path="", outcome="fixed", reason="", output="/new.mp4", **moved)
    answers = Answers(by_position=() if source else (f"{root}/lr", f"{root}/hr"))
    run = write_run(tmp_path / "run", root / source)
    with curator_of(run, repair_of=lambda record: repair if record.findings else None) as curator:
        decisions = [one for _, one in CorpusPlan(curator, answers).videos]
    assert [one.reason if isinstance(one, Drop) else None for one in decisions] == [lost, lost]


def test_a_move_alone_is_answered_by_keep(tmp_path):
    run = write_run(tmp_path / "run", lay_out(tmp_path / "c", {"bad.mp4": "1", "events.bin": "\0"}))
    repair = Repair(path="", outcome="fixed", reason="", output="/new.mp4", retimed=True)
    for keep, files in ((None, 1), ("indices", 0)):
        with curator_of(run, repair_of=lambda _: repair) as curator:
            assert len(CorpusPlan(curator, Answers(keep=keep)).questions().files) == files


def test_a_lists_videos_bring_their_sidecars_and_nothing_else(fix, tmp_path):
    files = {"l.txt": "jump/a.mp4\njump/bad.mp4\n", "jump/a.srt": "1", "jump/bad.srt": "2", "run/c.srt": "3"}
    fix(files | {"jump/notes.bin": "\0"}, sources=["l.txt"])
    assert sorted(delivered(tmp_path)) == ["jump/a.mp4", "jump/a.srt", "l.txt"]


def test_a_tools_files_stay_behind_whatever_a_wildcard_says(fix, tmp_path):
    hidden = [
        ".env",
        ".git/config",
        ".cache/huggingface/token",
        "old.vidcheck/journal.jsonl",
        ".vidcheck-journal",
    ]
    outcome = fix([*hidden, ".wanted"], "--by-name", "*", "--by-name", ".wanted")
    assert sorted(delivered(tmp_path)) == [".wanted", "jump/a.mp4", "run/c.mp4", "run/d.mp4"]
    assert "Left behind" in outcome.out and not (tmp_path / "ready/.cache").exists()


def test_a_video_under_another_name_is_left_out_with_its_caption(fix, tmp_path):
    content = (SAMPLES / "h264_clean.mp4").read_bytes()
    disguised = {"e.mp4.part": content, "f": content, "g.m4s": b"\0\0\0\x18styp", "h.gif": b"GIF89a"}
    outcome = fix(disguised | {"h.txt": "a caption", "a.m4a": content}, videos=["a.mp4"])
    assert (outcome.code, sorted(delivered(tmp_path))) == (3, ["a.m4a", "a.mp4"])
    assert [
        line.split("\t")[0] for line in (tmp_path / "ready/left-out.tsv").read_text().splitlines()
    ] == list(disguised)


def test_a_destination_of_copies_stays_so(fix, tmp_path):
    for flags, has_links in ((["--copy"], False), ([], False), (["--no-copy"], True)):
        fix({}, *flags)
        assert (tmp_path / "ready/run/c.mp4").is_symlink() == has_links


def test_a_renamed_destination_is_told_how_to_be_taken_up(fix, tmp_path):
    fix({})
    (tmp_path / "ready").rename(tmp_path / "final")
    command = ["fix", tmp_path / "run", "--dest", tmp_path / "final", "--whole"]
    _, old, new = shlex.split(vidcheck(*command).err.partition("first run: ")[2])
    (tmp_path / old).rename(new)
    assert vidcheck(*command).code == 1


def test_what_describes_a_shard_is_rebuilt(fix, tmp_path):
    wds2idx = pytest.importorskip("wds2idx")

    def index_of(shard, path):
        with wds2idx.IndexCreator(str(shard), str(path), verbose=False) as creator:
            creator.create_index()
        return path.read_text()

    index_of(write_shard(tmp_path / "c/s.tar", ["0.mp4", "bad.mp4", "2.mp4"]), tmp_path / "c/s.idx")
    assert fix({"sizes.json": '{"s.tar": 3}'}, videos=[]).code == 1
    assert delivered(tmp_path)["s.idx"] == index_of(tmp_path / "ready/s.tar", tmp_path / "new.idx")
    assert json.loads(delivered(tmp_path)["sizes.json"]) == {"s.tar": 2}


def follow_the_first_answer(fix, asked):
    command = next(line for line in asked.err.splitlines() if "--by-position" in line)
    return fix({}, *shlex.split(command)[shlex.split(command).index("--whole") + 1 :])


def test_a_printed_pattern_for_one_label_file_beside_each_list_trims_each(fix, tmp_path):
    files = {"videos_0.txt": "\n".join(VIDEOS) + "\n", "prompts_0.txt": IN_ORDER}
    files |= {"videos_1.txt": "run/c.mp4\nrun/d.mp4\n", "prompts_1.txt": "three\nfour\n"}
    follow_the_first_answer(fix, fix(files))
    got = delivered(tmp_path)
    assert (got["prompts_0.txt"], got["prompts_1.txt"]) == ("one\nthree\nfour\n", "three\nfour\n")


NUMBERED = ["v/1.mp4", "v/2.mp4", "v/3.mp4", "v/4.mp4", "v/bad.mp4"]


@pytest.mark.parametrize(
    ("name", "text", "videos"),
    [
        ("alternating.txt", "".join(f"{name}\nits label\n" for name in VIDEOS), VIDEOS),
        ("counted.txt", "4\n" + "\n".join(VIDEOS) + "\n", VIDEOS),
        ("prompts.md", "one\n\ntwo\n", VIDEOS),
        ("labels.py", "LABELS = [1, 2, 3, 4]\n", VIDEOS),
        ("authors.txt", IN_ORDER, VIDEOS),
        ("license.csv", IN_ORDER, VIDEOS),
        ("jump.txt", "one\ntwo\n", [*VIDEOS, "jump.mp4"]),
        ("texts.txt", "bad is eaten\nc is here\nd is there\na is far\n", VIDEOS),
        ("classes.csv", "id,name\n1,Approach\n2,Attach\n3,Bend\n", NUMBERED),
        ("v/bad_config.yaml", "size: 3\n", NUMBERED),
    ],
)
def test_a_file_that_only_looks_like_a_table_a_sidecar_or_prose_is_asked_about(fix, name, text, videos):
    asked = fix({name: text}, videos=videos)
    assert (asked.code, f"  c/{name}\n" in asked.err.replace("./", "")) == (2, True)


@pytest.mark.parametrize(
    "layout",
    [
        lambda stems: {"video": [f"{stem}.mp4" for stem in stems], "label": [f"of {stem}" for stem in stems]},
        lambda stems: {
            "info": {"year": 2016},
            "videos": [{"video_id": stem, "url": "u"} for stem in stems],
            "sentences": [{"video_id": stem, "caption": text} for stem in stems for text in "xy"],
        },
    ],
)
def test_a_json_object_of_columns_or_of_sections_is_a_table(fix, tmp_path, layout):
    fix({"all.json": json.dumps(layout(["a", "bad", "c", "d"]))})
    assert json.loads(delivered(tmp_path)["all.json"]) == layout(["a", "c", "d"])


def test_a_lost_videos_sidecar_stays_while_a_kept_row_names_it(fix, tmp_path):
    files = {f"images/{stem}.png": "picture" for stem in ("a", "bad", "c", "d")}
    done = fix(files | {"jump/bad.txt": "own", "meta.csv": "video,image\njump/a.mp4,images/bad.png\n"})
    assert "images/bad.png" in delivered(tmp_path)
    assert "Left out with their videos: jump/bad.txt." in done.out


def test_a_link_does_not_bring_a_tools_file_along(fix, tmp_path):
    lay_out(tmp_path / "c", {".env": "SECRET", ".git/config": "SECRET"})
    (tmp_path / "c/env.txt").symlink_to(".env")
    (tmp_path / "c/history").symlink_to(".git")
    fix({}, "--by-name", "*")
    assert "run/c.mp4" in delivered(tmp_path)
    assert "SECRET" not in delivered(tmp_path).values()
