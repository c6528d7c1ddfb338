"""No output of a command takes the place of a source."""

import tarfile

from support import SAMPLES, check, snapshot, vidcheck


def test_a_report_replaces_no_source(corpus, tmp_path):
    folder = corpus("h264_clean.mp4")
    (folder / "h264_clean.txt").write_text("a caption")
    with tarfile.open(tmp_path / "s.tar", "w") as shard:
        shard.add(SAMPLES / "h264_clean.mp4", "x.mp4")
    (tmp_path / "alias").symlink_to("s.tar")
    check("corpus", "s.tar", "--quick", "--out", "run", loaders=["pyav"], cwd=tmp_path)
    before = snapshot(tmp_path)
    for output in ("s.tar", "alias", "corpus/h264_clean.txt", "run/run.json"):
        refused = vidcheck("report", "run", "--output", output, cwd=tmp_path)
        assert refused.code == 2 and "never overwritten" in refused.err
    assert snapshot(tmp_path) == before
