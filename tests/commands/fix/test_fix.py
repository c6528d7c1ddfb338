"""`fix`, with the real ffmpeg. The frames are read back from the cells that show each one's index."""

import os
import shutil
import signal
import subprocess

import av
import numpy as np
import pytest
from make_samples import encode, nearly_still, numbered
from support import (
    SAMPLES,
    VIDCHECK,
    barcodes,
    check,
    snapshot,
    stand_in,
    started,
    vidcheck,
    wait_until,
    with_ffmpeg,
)

from vidcheck.system.ffmpeg import FfmpegError, run_ffmpeg

pytestmark = [pytest.mark.ffmpeg, pytest.mark.xdist_group("fix")]

HIDDEN_FRAMES = {
    "h264_edit_list.mp4": 10,
    "h264_open_gop.mp4": 0,
    "h264_b_frames.avi": 0,
    "h264_transport_stream.ts": 0,
    "h264_no_leading_keyframe.mp4": 24,
    "h264_variable_rate.mp4": 0,
    "vp9_edit_list.mp4": 10,
}
LOADERS = ["dali", "decord", "opencv"]


def fix(root, *flags, loaders=LOADERS, **options):
    run = root.parent / "run"
    if not run.exists():
        check(root, "--out", run, "--device", "cpu", loaders=loaders)
    return vidcheck("fix", run, "--dest", root.parent / "fixed", "--format", "jsonl", *flags, **options)


def outputs(root):
    return sorted(
        path.name for path in (root.parent / "fixed").rglob("*") if path.is_file() and path.suffix != ".json"
    )


def with_spoiling_ffmpeg(folder, spoiler):
    """An environment whose ffmpeg applies this filter, which it is given just before the output."""
    return with_ffmpeg(folder, f'exec $REAL "${{@:1:$#-1}}" -vf "{spoiler},format=yuv420p" "${{@: -1}}"')


@pytest.fixture(scope="module")
def mended(tmp_path_factory):
    root = tmp_path_factory.mktemp("mended") / "corpus"
    root.mkdir()
    for name in [
        *HIDDEN_FRAMES,
        "vp9_clean.mp4",
        "h264_truncated.mp4",
        "h264_lost_keyframe.mp4",
        "error_page.mp4",
    ]:
        shutil.copy(SAMPLES / name, root)
    before = snapshot(root)
    outcome = fix(root)
    assert snapshot(root) == before
    return root, outcome


@pytest.mark.parametrize(("name", "hidden"), HIDDEN_FRAMES.items())
def test_each_index_shows_the_frame_that_it_showed(mended, name, hidden):
    repair = mended[1].records[name]
    assert repair["fixed"], repair
    assert barcodes(repair["output"]) == list(range(72 - hidden))
    assert repair["min_psnr_db"] is None if repair["lossless"] else repair["min_psnr_db"] > 35


def test_the_outputs_pass_a_check_of_their_own(mended):
    assert {record["status"] for record in check(mended[0].parent / "fixed", loaders=LOADERS).lines} == {"ok"}


def test_a_remux_comes_first_where_it_can_work(mended):
    assert mended[1].records["h264_transport_stream.ts"]["lossless"]


def test_a_variable_rate_is_saved_and_its_drift_stated(mended):
    repair = mended[1].records["h264_variable_rate.mp4"]
    seconds = np.loadtxt(repair["timestamps"], delimiter=",", skiprows=1)[:, 1]
    assert np.allclose(seconds, [(index + 3 * (index // 10)) / 24 for index in range(72)], atol=1e-5)
    assert 0.1 < repair["drift_seconds"] < 0.13
    assert mended[1].records["h264_open_gop.mp4"]["timestamps"] is None


def test_mixed_codecs_are_warned_of(mended):
    assert "the outputs are H.264 and the rest of the corpus has 1 VP9" in mended[1].err


def test_lost_frames_are_no_repair_and_are_kept_only_with_salvage(mended):
    root, outcome = mended
    for name in ("h264_truncated.mp4", "h264_lost_keyframe.mp4", "error_page.mp4"):
        assert (outcome.records[name]["output"], outcome.records[name]["outcome"]) == (None, "frames-gone")
    assert outcome.code == 1
    salvaged = vidcheck(
        "fix", root.parent / "run", "--dest", root.parent / "salvaged", "--salvage", "--format", "jsonl"
    )
    for name in ("h264_truncated.mp4", "h264_lost_keyframe.mp4"):
        repair = salvaged.records[name]
        lost = [index for first, last in repair["lost_frames"] for index in range(first, last + 1)]
        assert (repair["fixed"], len(lost) + len(barcodes(repair["output"]))) == (False, 72)
    assert salvaged.records["h264_lost_keyframe.mp4"]["lost_frames"] == [[24, 30]]


def test_colours_orientation_and_sound_stay_as_a_player_gives_them(tmp_path):
    root = tmp_path / "corpus"
    root.mkdir()
    encode(
        root / "turned.mp4",
        numbered(),
        x264="open-gop=1",
        rotation=90,
        bt709=True,
        pixel_format="yuv420p10le",
    )
    encode(root / "odd.webm", numbered(48, 161, 121), "vp9", stamps=[i + (i > 9) * 5 for i in range(48)])
    # The picture starts at 0.5 s, and the beep 1 s after that.
    beep = ["-f", "lavfi", "-i", "aevalsrc=if(gt(t\\,1.5)\\,sin(3000*t)\\,0):d=3.5"]
    picture = ["-itsoffset", "0.5", "-i", SAMPLES / "h264_open_gop.mp4"]
    subprocess.run(
        ["ffmpeg", "-v", "error", *picture, *beep, "-c:v", "copy", "-c:a", "aac", root / "sound.mkv"],
        check=True,
    )
    repairs = fix(root, "--allow-loss", "odd-size").records  # which DALI's GPU reader is forecast to misread
    with av.open(repairs["turned.mp4"]["output"]) as container:
        frame = next(container.decode(video=0))
        expected = np.rot90(next(numbered())).astype(int)
        assert (frame.rotation, np.median(abs(frame.to_ndarray(format="rgb24") - expected)) <= 2) == (0, True)
    assert "bit depth (10 is now 8)" in repairs["turned.mp4"]["not_kept"]
    assert "an odd edge (161x121 is now 160x120)" in repairs["odd.webm"]["not_kept"]
    with av.open(repairs["sound.mkv"]["output"]) as container:
        loud = next(frame.time for frame in container.decode(audio=0) if abs(frame.to_ndarray()).max() > 0.5)
        loud -= container.streams.video[0].start_time * container.streams.video[0].time_base
    assert loud == pytest.approx(1, abs=0.06)


@pytest.mark.parametrize("spoiler", ["trim=start_frame=1", "shuffleframes=0 2 1 3 4 5", "hue=h=20", "hflip"])
def test_an_ffmpeg_that_gives_other_frames_leaves_no_output(corpus, tmp_path, spoiler):
    root = corpus("h264_open_gop.mp4")
    env = with_spoiling_ffmpeg(tmp_path, spoiler)
    outcome = fix(root, loaders=["decord"], env=env)
    assert (outcome.code, outcome.record["outcome"], outputs(root)) == (1, "failed", [])
    assert "original" in outcome.record["reason"]


def test_frames_swapped_in_a_nearly_still_clip_fail_the_proof(tmp_path):
    (root := tmp_path / "corpus").mkdir()
    encode(root / "a.mp4", nearly_still(), x264="open-gop=1")
    env = with_spoiling_ffmpeg(tmp_path, "shuffleframes=0 2 1 3 4 5")
    assert (
        "index 1 is closer to the original's frame" in fix(root, loaders=["decord"], env=env).record["reason"]
    )
    assert fix(root).record["fixed"]


def test_the_next_cure_is_tried_when_one_fails(corpus, tmp_path):
    root = corpus("h264_open_gop.mp4")
    env = with_ffmpeg(tmp_path, '[[ "$*" == *pipe:0* ]] && exec $REAL "$@"; exit 1')
    assert barcodes(fix(root, loaders=["decord"], env=env).record["output"]) == list(range(72))


def test_a_failure_that_a_clean_encode_shows_is_the_loaders_own(corpus):
    root = corpus("h264_clean.mp4")
    repair = fix(root, loaders=[stand_in("Repeats")]).record
    assert ("loader's own" in repair["reason"], outputs(root)) == (True, [])


def test_a_video_that_was_not_checked_is_not_passed_as_needing_nothing(corpus):
    outcome = fix(corpus({"a.mp4": "h264_clean.mp4"}), loaders=[stand_in("BrokenMachine")])
    assert (outcome.code, outcome.record["outcome"]) == (3, "unchecked")
    assert "no licence server" in outcome.record["reason"]


def test_outputs_never_collide_nor_replace_a_file_of_the_users(corpus, tmp_path):
    names = ["d/a.avi", "d/a.mkv", "d/a.avi.mp4", "taken.mp4", "changed.mp4", "x" * 250 + ".ts"]
    root = corpus(dict.fromkeys(names, "h264_open_gop.mp4"))
    check(root, "--out", tmp_path / "run", loaders=["decord"])
    shutil.copy(SAMPLES / "h264_clean.mp4", root / "changed.mp4")
    (tmp_path / "fixed").mkdir()
    (tmp_path / "fixed/taken.mp4").write_text("mine")
    repairs = fix(root).records
    assert len({repairs[name]["output"] for name in names} - {None}) == 4
    assert repairs["d/a.mkv"]["output"] == str(tmp_path / "fixed/d/a.mkv.mp4")
    assert "changed since the check" in repairs["changed.mp4"]["reason"]
    assert (tmp_path / "fixed/taken.mp4").read_text() == "mine"
    assert vidcheck("fix", tmp_path / "run", "--dest", root).code == 2


def test_a_kill_or_a_full_disk_loses_nothing_and_the_next_run_goes_on(corpus, tmp_path):
    root = corpus(dict.fromkeys(["a.mp4", "b.mp4"], "h264_open_gop.mp4"))
    check(root, "--out", tmp_path / "run", loaders=["decord"])
    stalls = with_ffmpeg(
        tmp_path, f'$REAL "$@"; [[ "$*" == */b.mp4* ]] && touch {tmp_path}/stalled && sleep 999; exit 0'
    )
    command = [*VIDCHECK, "fix", tmp_path / "run", "--dest", tmp_path / "fixed", "--jobs", "1"]
    with started(command, env={**os.environ, **stalls}) as process:
        wait_until((tmp_path / "stalled").exists)
        process.send_signal(signal.SIGKILL)
    first = (tmp_path / "fixed/a.mp4").stat()
    assert not (tmp_path / "fixed/b.mp4").exists()
    full = fix(root, env=with_ffmpeg(tmp_path, 'exec $REAL -y "${@:5:$#-5}" /dev/full'))
    assert (full.code, "No space left" in full.err, outputs(root)) == (3, True, ["a.mp4"])
    assert (fix(root).code, outputs(root)) == (0, ["a.mp4", "b.mp4"])
    assert (tmp_path / "fixed/a.mp4").stat().st_mtime_ns == first.st_mtime_ns


def test_a_stuck_ffmpeg_meets_its_deadline():
    endless = ["ffmpeg", "-v", "error", "-re", "-f", "lavfi", "-i", "nullsrc=s=16x16", "-f", "null", "-"]
    with pytest.raises(FfmpegError, match="did not finish"):
        run_ffmpeg(endless, 0.5, lambda: None)


def test_the_dry_run_is_a_script_in_which_names_stay_text(corpus, tmp_path):
    names = ["-i.mp4", "$(touch pwned)`touch pwned`'.mp4", "two\nlines.mp4", os.fsdecode(b"caf\xe9.mp4")]
    root = corpus(dict.fromkeys(names, "h264_open_gop.mp4"), {"x\ntouch pwned #.mp4": "error_page.mp4"})
    script = fix(root, "--dry-run", loaders=["decord"]).out
    assert not (tmp_path / "fixed").exists()
    assert all(line.isprintable() for line in script.split("\n"))
    subprocess.run(["sh", "-e"], input=os.fsencode(script), cwd=tmp_path, check=True)
    assert (outputs(root), (tmp_path / "pwned").exists()) == (sorted(names), False)


def test_without_ffmpeg_it_says_how_to_get_it(corpus):
    outcome = fix(corpus("h264_open_gop.mp4"), loaders=["decord"], env={"PATH": ""})
    assert (outcome.code, "apt install ffmpeg" in outcome.err) == (3, True)


def test_each_video_is_proved_with_the_loaders_that_failed_on_it(corpus, tmp_path):
    root = corpus({"a/x.mp4": "h264_clean.mp4", "b/y.mp4": "h264_clean.mp4"})
    check(root / "a", "--root", root, "--out", tmp_path / "run", loaders=[stand_in("Repeats")])
    check(root / "b", "--root", root, "--out", tmp_path / "run", loaders=["pyav"])
    assert "loader's own" in fix(root).records["a/x.mp4"]["reason"]


def test_uneven_times_are_kept_where_the_loaders_allow(tmp_path):
    (root := tmp_path / "corpus").mkdir()
    stamps = [index + 3 * (index // 10) for index in range(72)]
    encode(root / "a.mp4", numbered(), x264="open-gop=1", stamps=stamps)
    repair = fix(root, loaders=["decord"]).record
    assert (repair["fixed"], repair["retimed"]) == (True, False)
    with av.open(repair["output"]) as container:
        assert [round(frame.time * 24) for frame in container.decode(video=0)] == stamps


@pytest.mark.parametrize(("flags", "color_range"), [((), "pc"), (("--uniform", "--crf", 30), "tv")])
def test_a_depth_video_keeps_its_format_and_every_value(flags, color_range, corpus):
    root = corpus("h264_clean.mp4")
    source = [
        "-f",
        "lavfi",
        "-i",
        "testsrc2=s=192x144:d=2",
        "-pix_fmt",
        "gray12le",
        "-color_range",
        color_range,
    ]
    x265 = ["-c:v", "libx265", "-x265-params", "keyint=12:scenecut=0:log-level=error"]
    subprocess.run(["ffmpeg", "-v", "error", *source, *x265, root / "depth.mp4"], check=True)
    repair = fix(root, *flags, loaders=["decord"]).records["depth.mp4"]
    assert repair["outcome"] == "fixed", repair["reason"]
    depths = []
    for path in (root / "depth.mp4", repair["output"]):
        with av.open(str(path)) as container:
            assert container.streams.video[0].format.name == "gray12le"
            planes = (frame.planes[0] for frame in container.decode(video=0))
            depths.append([np.frombuffer(p, np.uint16).reshape(144, -1)[:, :192].copy() for p in planes])
    assert np.array_equal(*depths)


def test_an_ffmpeg_without_x264_writes_vp9_or_names_its_lack(corpus, tmp_path):
    root = corpus("h264_open_gop.mp4")
    env = with_ffmpeg(
        tmp_path,
        '[[ "$*" == *libx264* ]] && exit 8; set -o pipefail; $REAL "$@" | sed /x264/d',
    )
    outcome = fix(root, loaders=["pyav"], env=env)
    assert (outcome.record["codec"], outcome.err.count("without libx264")) == ("vp9", 1)
    outcome = fix(root, "--uniform", env=env)
    assert (outcome.code, outcome.out, "without libx264" in outcome.err) == (3, "", True)


def test_crf_and_keyframe_interval_are_heeded_and_sizes_are_told(corpus):
    root = corpus("h264_open_gop.mp4")
    usual = fix(root, loaders=["decord"])
    assert "In all, " in usual.err
    coarse = fix(root, "--crf", 30, "--keyframe-interval", 36).record
    assert coarse["output_bytes"] < usual.record["output_bytes"]
    with av.open(coarse["output"]) as container:
        assert [i for i, frame in enumerate(container.decode(video=0)) if frame.key_frame] == [0, 36]
