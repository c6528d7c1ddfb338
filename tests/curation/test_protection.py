"""No output of a command takes the place of a source."""

import tarfile

import pytest
from hand_built import lay_out, write_run
from support import SAMPLES, check, snapshot, vidcheck


def test_a_report_replaces_no_source(corpus, tmp_path):
    folder = corpus("h264_clean.mp4")
    (folder / "h264_clean.txt").write_text("a caption")
    lay_out(folder, [".git/config"])
    with tarfile.open(tmp_path / "s.tar", "w") as shard:
        shard.add(SAMPLES / "h264_clean.mp4", "x.mp4")
    (tmp_path / "alias").symlink_to("s.tar")
    check("corpus", "s.tar", "--quick", "--out", "run", loaders=["pyav"], cwd=tmp_path)
    before = snapshot(tmp_path)
    for output in ("s.tar", "alias", "corpus/h264_clean.txt", "corpus/.git/config", "run/run.json"):
        refused = vidcheck("report", "run", "--output", output, cwd=tmp_path)
        assert refused.code == 2 and "never overwritten" in refused.err
    assert snapshot(tmp_path) == before


@pytest.mark.parametrize("flags", [(), ("--whole",), ("--dry-run",)])
@pytest.mark.parametrize("dest", ["v/fixed", "alias/fixed", "elsewhere/fixed", "v/extra/fixed", "later", "."])
def test_a_destination_lies_apart_from_the_corpus(dest, flags, tmp_path):
    lay_out(tmp_path, ["v/a.mp4", "elsewhere/b.mp4"])
    for link, target in {"alias": "v", "v/extra": "../elsewhere", "v/dangling": "../later"}.items():
        (tmp_path / link).symlink_to(target)
    run = write_run(tmp_path / "run", tmp_path / "v")
    before = snapshot(tmp_path)
    refused = vidcheck("fix", run, "--dest", dest, *flags, cwd=tmp_path)
    assert (refused.code, "apart from the corpus" in refused.err, snapshot(tmp_path)) == (2, True, before)


def test_a_destination_holds_no_video_of_a_list(tmp_path):
    lay_out(tmp_path, {"v/a.mp4": "a", "l.txt": "v/a.mp4\n"})
    run = write_run(tmp_path / "run", tmp_path / "l.txt")
    assert vidcheck("fix", run, "--dest", tmp_path / "v").code == 2
