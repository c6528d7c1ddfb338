"""The cure that keeps times: its rate, its proof, and which rows a mended file still fits."""

import bisect
import json
import subprocess
from fractions import Fraction

import av
import pytest
from make_samples import encode, numbered
from msgspec.structs import replace
from support import SAMPLES, barcodes, check, vidcheck

from vidcheck.checks.traits.encoding_choice import FixOptions, Readers, installed_ffmpeg
from vidcheck.checks.traits.fix_plans import plan_fixes
from vidcheck.checks.traits.rates import choose_repeats
from vidcheck.checks.traits.timing import Timeline
from vidcheck.checks.video.times import frame_seconds
from vidcheck.commands.fix.fidelity import prove_fidelity
from vidcheck.commands.fix.likeness import UnlikeError, raw_frames
from vidcheck.commands.fix.times import why_rate_is_false
from vidcheck.curation.mended import OF_EPISODES, References
from vidcheck.media.reference import Video
from vidcheck.media.scan import scan_video
from vidcheck.media.stock import take_stock
from vidcheck.results.assessment import needs_fix
from vidcheck.results.decisions import Reason
from vidcheck.results.manifests import StoredList
from vidcheck.results.records import Finding, Record, Sampling
from vidcheck.results.repairs import Repair
from vidcheck.sources import expectations
from vidcheck.sources.addresses import Address
from vidcheck.sources.lists.rows import Row, Stated
from vidcheck.sources.lists.video_list import VideoList
from vidcheck.system.ffmpeg import run_ffmpeg

WRONG_TIME = Finding(code="wrong-time", severity="warning")
STAMPS = [*range(8), 13, 19, 25, 26]  # in frames of 1/24 s


def opened(path):
    return Video(str(path), scan_video(str(path), lambda *_: None), lambda *_: None)


def repeats_for(seconds):
    return choose_repeats(Timeline(opened(SAMPLES / "h264_clean.mp4").scan), seconds)


def plans_for(video):
    timeline = Timeline(video.scan)
    seconds = frame_seconds(timeline, video.decode().to_the_end())
    readers, build = Readers(False, False), installed_ffmpeg()
    return plan_fixes(
        timeline, take_stock(video), [WRONG_TIME], readers, FixOptions(), build, "times", seconds
    )


def applied(plan, video, path, edit=lambda word: word):
    feed = raw_frames(video, plan.repeats.counts) if plan.is_fed else None
    run_ffmpeg(list(map(edit, plan.command(video.path, str(path)))), 60, lambda: None, feed)
    return opened(path)


def seconds_of(path):
    with av.open(str(path)) as container:
        return [frame.time for frame in container.decode(video=0)]


def on_screen(path, frames):
    """The barcode that a video shows in the middle of each frame of 1/24 s, counted from its first."""
    seconds, shown = seconds_of(path), barcodes(path)
    return [shown[bisect.bisect(seconds, seconds[0] + (index + 0.5) / 24) - 1] for index in range(frames)]


@pytest.mark.parametrize(
    ("seconds", "rate", "dropped"),
    [
        ([stamp / 24 for stamp in STAMPS], 24, 0),
        ([round(stamp / 30, 3) + 7 for stamp in STAMPS], 30, 0),
        ([stamp * 1001 / 30000 for stamp in (*range(90), 400, 401)], Fraction(30000, 1001), 0),
        ([0, 2, 2.5, 6, 10], 2, 0),
        ([*(index / 24 for index in range(24)), *(1 + index / 30 for index in range(30))], 30, 0),
        ([0, 0.04, 0.08, 0.081, 0.12, 0.16, 0.4], 25, 1),
        ([0, 0.04, 0.08, 0.08, 0.16, 0.2, 0.4], 25, 0),
    ],
)
def test_the_rate_is_about_the_lowest_that_loses_no_picture(seconds, rate, dropped):
    repeats = repeats_for(seconds)
    assert (repeats.rate, repeats.counts.count(0), repeats.is_excessive) == (rate, dropped, False)


def test_a_jump_of_hours_is_not_filled_and_equal_times_say_nothing():
    assert repeats_for([0, 0.04, 0.08, 36_000]).is_excessive
    assert repeats_for([1.0, 1.0, 1.0]) is None


def test_a_wrong_time_needs_a_fix_unless_it_is_ignored():
    assert needs_fix([WRONG_TIME])
    assert not needs_fix([replace(WRONG_TIME, severity="note", ignored="warning")])


@pytest.mark.parametrize(
    ("meaning", "fields", "if_retimed", "if_reindexed"),
    [
        (expectations.LABELS, {"numbers": (0, 1, 2)}, None, None),
        (expectations.SECONDS, {"numbers": (0, 1, 2)}, Reason.RETIMED, None),
        (expectations.FRAMES, {"numbers": (0, 1, 2)}, None, Reason.REINDEXED),
        (expectations.FRAMES, {"numbers": (0, 0, 0)}, None, None),
        (expectations.SECONDS_OR_FRAMES, {"numbers": (0, 1, 2)}, Reason.RETIMED, Reason.REINDEXED),
        (expectations.NAMED, {"samplings": ((Address("/a"), Sampling(fps=2)),)}, Reason.RETIMED, None),
        (expectations.NAMED, {"stated": Stated(frames=12)}, None, Reason.REINDEXED),
        (expectations.NAMED, {"stated": Stated(fps=24)}, Reason.OTHER_RATE, None),
    ],
)
def test_a_row_goes_only_with_a_file_that_keeps_what_it_refers_to(meaning, fields, if_retimed, if_reindexed):
    video_list = VideoList(stored=StoredList("", "", "/", meaning), original="", path=None, resolver=None)
    (video,) = video_list.unit_of(Row(1, "", (Address("/a"),), **fields)).videos
    referred = References.of_row(video.expectations)
    mended, record = Repair(path="a", outcome="fixed", reason=""), Record(path="a", status="error")
    repairs = replace(mended, retimed=True, fps=10.0), replace(mended, reindexed=True, fps=24.0)
    refusals = [referred.refusal_of(record, repair) for repair in repairs]
    assert [refusal and refusal.reason for refusal in refusals] == [if_retimed, if_reindexed]


@pytest.mark.parametrize("moved", [{"retimed": True}, {"reindexed": True}, {"old_start_seconds": 1.4}])
def test_episodes_need_both_times_and_indices(moved):
    assert OF_EPISODES.refusal_for_moves(Repair(path="a", outcome="fixed", reason="", **moved)) is not None


@pytest.fixture(scope="module")
def uneven(tmp_path_factory):
    return encode(tmp_path_factory.mktemp("uneven") / "a.mp4", numbered(len(STAMPS)), stamps=STAMPS)


@pytest.mark.ffmpeg
@pytest.mark.parametrize(
    ("name", "before", "after"),
    [
        ("same.mp4", [], ["-c", "copy"]),
        ("late.ts", [], ["-c", "copy"]),
        ("cut.mp4", ["-ss", "0.125"], ["-c", "copy"]),
        (
            "sound.mkv",
            ["-f", "lavfi", "-i", "sine=d=2", "-itsoffset", "0.5"],
            ["-c:v", "copy", "-c:a", "aac"],
        ),
    ],
)
def test_each_time_shows_the_picture_that_it_showed(uneven, name, before, after, tmp_path):
    subprocess.run(["ffmpeg", "-v", "error", *before, "-i", uneven, *after, tmp_path / name], check=True)
    video = opened(tmp_path / name)
    for plan in plans_for(video)[:2]:  # by ffmpeg's filters, and fed
        output = applied(plan, video, tmp_path / f"{plan.is_fed}.mp4")
        shown = barcodes(output.path)  # releases of ffmpeg give a remuxed last frame different lengths
        assert (shown, shown[-1]) == (on_screen(video.path, len(shown)), len(STAMPS) - 1)
        fidelity = prove_fidelity(video, take_stock(video), video.decode().to_the_end(), output, plan, False)
        assert (fidelity.fps, fidelity.timing.drifts, fidelity.timing.reindexes) == (24, False, True)


@pytest.mark.ffmpeg
def test_each_time_of_a_last_frame_that_is_held_is_filled(tmp_path):
    source = encode(tmp_path / "a.mp4", numbered(6), x264="bframes=0")
    with av.open(str(source)) as read, av.open(str(tmp_path / "held.mp4"), "w") as written:
        stream = written.add_stream_from_template(read.streams.video[0])
        packets = [packet for packet in read.demux() if packet.size]
        packets[-1].duration *= 10
        for packet in packets:
            packet.stream = stream
            written.mux(packet)
    video = opened(tmp_path / "held.mp4")
    assert barcodes(applied(plans_for(video)[0], video, tmp_path / "out.mp4").path) == [*range(5), *[5] * 10]


@pytest.mark.ffmpeg
def test_one_picture_that_comes_a_frame_late_fails_the_proof(uneven, tmp_path):
    video = opened(uneven)
    plan = plans_for(video)[0]
    late = "setpts='PTS+eq(N,9)/24/TB'"
    output = applied(
        plan, video, tmp_path / "out.mp4", lambda word: word.replace("setpts=PTS-STARTPTS", late)
    )
    assert (why_rate_is_false(output), "by the header's rate" in why_rate_is_false(video)) == (None, True)
    with pytest.raises(UnlikeError, match="index 19 is closer to the original's frame 8"):
        prove_fidelity(video, take_stock(video), video.decode().to_the_end(), output, plan, False)


@pytest.mark.ffmpeg
def test_rows_choose_what_is_kept_and_none_goes_with_a_file_that_it_does_not_fit(tmp_path):
    (root := tmp_path / "corpus").mkdir()
    for name in ("timed.mp4", "counted.mp4"):
        encode(root / name, numbered(len(STAMPS)), stamps=STAMPS)
    rows = [
        {"messages": [{"content": [{"type": "video", "video": "timed.mp4", "fps": 2}]}]},
        {"video": "counted.mp4", "num_frames": len(STAMPS)},
    ]
    (root / "list.jsonl").write_text("".join(f"{json.dumps(row)}\n" for row in rows))
    run, ready = tmp_path / "run", tmp_path / "ready"
    records = check(root / "list.jsonl", "--out", run, "--forecast-dali", "2.0", loaders=["pyav"]).records
    assert {name for name, one in records.items() if "fps=24" in str(one["fix"])} == {"timed.mp4"}
    assert vidcheck("fix", run, "--dest", ready, "--dry-run", "--keep", "times").out.count("fps=24") == 2

    def kept_rows():
        return list(map(json.loads, (ready / "list.jsonl").read_text().splitlines()))

    outcome = vidcheck("fix", run, "--dest", ready, "--whole")
    assert ("Times moved in 1 video" in outcome.out, "Indices moved in 1 video" in outcome.out) == (
        True,
        True,
    )
    assert (outcome.code, kept_rows()) == (0, rows)
    assert barcodes(ready / "timed.mp4") == on_screen(root / "timed.mp4", 27)
    assert barcodes(ready / "counted.mp4") == list(range(len(STAMPS)))
    assert "\n9,0.791667,19\n" in next(tmp_path.rglob("timed.mp4.timestamps.csv")).read_text()

    outcome = vidcheck("fix", run, "--dest", ready, "--whole", "--keep", "times")
    assert (outcome.code, kept_rows(), "Indices moved in 2 videos" in outcome.out) == (1, rows[:1], True)
    assert str(Reason.REINDEXED) in (ready / "left-out.tsv").read_text()
    assert f"-> {ready}/counted.mp4" not in outcome.out

    check(root, "--quick", "--out", of_folder := tmp_path / "of-folder", "--forecast-dali", "2.0")
    script = vidcheck("fix", of_folder, "--dest", tmp_path / "fixed", "--dry-run").out
    assert [line.endswith("timed.mp4") for line in script.splitlines() if "fps=24" in line] == [True]
