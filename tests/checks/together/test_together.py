"""`--together`, with loaders that keep something from one video to the next."""

import contextlib

import pytest
from make_samples import encode, numbered
from support import check, finding, stand_in, vidcheck

from vidcheck import open_run
from vidcheck.checks.together.examples import MAX_EXAMPLES, Examples
from vidcheck.results.records import LoaderResult, Record, VideoInfo
from vidcheck.run.merged import MergedRuns

pytestmark = pytest.mark.slow


@pytest.fixture
def sizes(tmp_path):
    (tmp_path / "videos").mkdir()
    for name, width in (("a", 160), ("b", 160), ("c", 176), ("d", 192)):
        encode(tmp_path / "videos" / f"{name}.mp4", numbered(16, width, 112))
    return tmp_path / "videos"


def test_the_pair_is_named_and_stored_until_a_later_run_passes(sizes, tmp_path):
    run, flags = tmp_path / "run", ["--together", "--jobs", 1, "--out", tmp_path / "run"]
    outcome = check(sizes, *flags, loaders=[stand_in("SpoilsNarrowerAfterWidest")])
    mixes = [record for record in outcome.lines if record["kind"] == "mix"]
    found = finding(mixes[0], "fails-together")
    assert (outcome.code, len(mixes), found["details"]["videos"]) == (1, 1, ["d.mp4", "c.mp4"])
    assert "1 video of H.264 192x112" in found["message"]
    assert "4 videos: 4 ok; together, 1 failure" in vidcheck("report", run).out
    assert 'failures="1"' in vidcheck("report", run, "--format", "junit").out
    assert len(vidcheck("report", run, "--format", "good").out.splitlines()) == len(open_run(run)) == 4
    assert [record.path for record in open_run(run).mixes] == ["d.mp4 + c.mp4"]
    with contextlib.ExitStack() as stack:
        merged = MergedRuns(stack, [str(run)])
        assert ([record.kind for record in merged], len(merged.mixes())) == (["video"] * 4, 1)

    (sizes / "d.mp4").unlink()
    assert check(sizes, *flags, loaders=[stand_in("SpoilsNarrowerAfterWidest")]).code == 0
    assert open_run(run).mixes == ()


def test_right_loaders_pass_together(sizes):
    for name in "ab":
        (sizes / f"{name}.mp4").unlink()
    outcome = vidcheck(
        "check", sizes, "--together", "--device", "cpu", "--loader", "dali", "--loader", stand_in("Rounds")
    )
    assert (outcome.code, outcome.out.count("2 videos of 2 stream formats")) == (0, 2)


def test_the_examples_are_bounded_and_every_codec_has_one():
    examples = Examples(16)
    passed = (LoaderResult(id="x", name="x", outcome="agrees"),)
    for number in range(5000):
        video = VideoInfo(codec="vp9" if number == 4 else "h264", width=100 + number % 50, height=100)
        examples.add(Record(path=str(number), status="ok", frames=10 + number, video=video, loaders=passed))
    chosen = examples.chosen()
    assert (len(chosen["x"]), {one.format.codec for one in chosen["x"]}) == (MAX_EXAMPLES, {"h264", "vp9"})
    assert "Left out: 3,499 videos" in next(examples.coverage(chosen))


@pytest.mark.parametrize(("loader", "is_warned"), [("dali", True), ("pyav", False)])
def test_only_loaders_that_it_concerns_are_warned_of_a_mix(loader, is_warned, sizes):
    assert ("--together" in vidcheck("check", sizes, "--quick", "--loader", loader).out) == is_warned
