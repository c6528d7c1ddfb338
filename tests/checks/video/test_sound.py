"""The sound's facts, and what `--require sound` makes of them."""

import csv
import io
import subprocess
import sys

import numpy as np
import pytest
from sound_files import Track, tone, write_video
from support import SHARED, check, codes, vidcheck

import vidcheck as api
from vidcheck.checks.traits.timing import Timeline
from vidcheck.checks.video.sound import check_sound, describe_sound
from vidcheck.errors import BadFileError
from vidcheck.media.scan import scan_video
from vidcheck.media.sound import sound_frames
from vidcheck.results.assessment import Cure, assess

WITH_TIMES = [
    ("mp4", "aac"),
    ("mp4", "libopus"),
    ("mp4", "libmp3lame"),
    ("mkv", "aac"),
    ("mkv", "libmp3lame"),
    ("mkv", "pcm_s16le"),
    ("webm", "libopus"),
    ("ts", "aac"),
    ("ts", "libmp3lame"),
]
FORMATS = [*WITH_TIMES, ("avi", "libmp3lame"), ("avi", "pcm_s16le"), ("mov", "pcm_s16le")]


def no_beat(*_):
    pass


def judged(path):
    """Returns the facts of each track, and the codes that decoding gives."""
    timeline = Timeline(scan_video(str(path), no_beat))
    return describe_sound(timeline), [found.code for found in check_sound(str(path), timeline, no_beat)]


@pytest.mark.parametrize("rate", [16000, 48000])  # at the first, priming alone lasts more than 45 ms
@pytest.mark.parametrize(("ending", "codec"), FORMATS)
def test_priming_and_the_last_packet_are_no_faults(tmp_path, ending, codec, rate):
    (track,), found = judged(write_video(tmp_path / f"a.{ending}", Track(codec, rate)))
    assert found == []
    assert (track.channels, track.gaps, track.looks_short, track.looks_out_of_step) == (1, 0, False, False)


@pytest.mark.parametrize(("ending", "codec"), FORMATS)
def test_a_track_that_ends_early_is_short(tmp_path, ending, codec):
    (track,), found = judged(write_video(tmp_path / f"a.{ending}", Track(codec, end=1.7)))
    assert (found, track.looks_short) == (["sound-short"], True)
    assert track.end_offset_seconds == pytest.approx(-0.3, abs=0.06)


@pytest.mark.parametrize(("ending", "codec"), WITH_TIMES)
@pytest.mark.parametrize(("sound_start", "pictures_start"), [(0.4, 0), (0, 0.4)])
def test_sound_and_pictures_must_start_together(tmp_path, ending, codec, sound_start, pictures_start):
    sound = Track(codec, start=sound_start, end=2.4)
    (track,), found = judged(write_video(tmp_path / f"a.{ending}", sound, pictures_start=pictures_start))
    assert (found, track.looks_out_of_step) == (["sound-out-of-step"], True)
    assert track.start_offset_seconds == pytest.approx(sound_start - pictures_start, abs=0.03)


@pytest.mark.parametrize(("ending", "codec"), WITH_TIMES)
def test_a_gap_puts_the_rest_out_of_step(tmp_path, ending, codec):
    (track,), found = judged(write_video(tmp_path / f"a.{ending}", Track(codec, gap=(0.8, 1.2))))
    assert (found, track.looks_out_of_step, track.gaps) == (["sound-out-of-step"], True, 1)
    assert track.gap_seconds == pytest.approx(0.4, abs=0.03)


@pytest.mark.parametrize("offset_ms", [-46, -45, 45, 46])
def test_the_limit_is_45_ms_both_ways(tmp_path, offset_ms):
    sound = Track("pcm_s16le", start=1 + offset_ms / 1000, end=3)
    (track,), found = judged(write_video(tmp_path / "a.mkv", sound, pictures_start=1))
    assert bool(found) == track.looks_out_of_step == (abs(offset_ms) > 45)


def test_priming_that_the_decoder_drops_is_no_fault(tmp_path):
    (track,), found = judged(write_video(tmp_path / "a.wmv", Track("wmav2", 44100)))
    assert (found, track.looks_out_of_step) == ([], False)


def test_priming_may_lie_apart_from_the_sound(tmp_path):
    """A remux of a fragmented MP4 has it so."""
    sound = Track(start=0.3, end=2.4, gap=(0.29, 0.39))
    (track,), found = judged(write_video(tmp_path / "a.ts", sound, pictures_start=0.4))
    assert (found, track.gaps, track.looks_out_of_step) == ([], 1, False)


def test_sound_need_only_last_until_the_last_picture_is_decoded(tmp_path):
    """A cut without re-encoding ends it there."""
    sound = Track("pcm_s16le", end=1.87)
    assert judged(write_video(tmp_path / "a.mov", sound, b_frames=True))[1] == []
    assert judged(write_video(tmp_path / "b.mov", sound))[1] == ["sound-short"]


def test_a_gap_after_the_last_picture_moves_nothing(tmp_path):
    (track,), found = judged(write_video(tmp_path / "a.mkv", Track(end=3, gap=(2.2, 2.6))))
    assert (found, track.gaps, track.looks_out_of_step) == ([], 1, False)


@pytest.mark.parametrize("options", [{"use_editlist": "0"}, {"movflags": "frag_keyframe+empty_moov"}])
def test_the_delay_of_b_frames_without_an_edit_list_is_no_fault(tmp_path, options):
    (track,), found = judged(write_video(tmp_path / "a.mp4", Track(), b_frames=True, options=options))
    assert track.start_offset_seconds < 0
    assert (found, track.looks_out_of_step) == ([], False)


@pytest.mark.parametrize("codec", ["aac", "ac3", "flac"])
def test_spoiled_packets_are_damage(tmp_path, codec):
    path = write_video(tmp_path / "a.mkv", Track(codec, spoiled_at=1))
    assert judged(path)[1] == ["sound-damaged"]
    with pytest.raises(BadFileError, match="does not decode after 1"):
        list(sound_frames(path, 0, no_beat))


def test_an_mp3_track_that_was_cut_from_a_longer_one_is_not_damaged(tmp_path):
    """Its first packets refer to bytes of packets that are gone."""
    path = write_video(tmp_path / "a.mkv", Track("libmp3lame", end=3, gap=(-1, 1)), pictures_start=1)
    assert judged(path)[1] == []


def test_every_track_is_judged(tmp_path):
    path = write_video(tmp_path / "a.mkv", Track(), Track("libopus", end=1))
    (found,) = check_sound(path, Timeline(scan_video(path, no_beat)), no_beat)
    assert found.code == "sound-short"
    assert "track 2 of 2" in found.message


@pytest.mark.parametrize("layout", ["stereo", "7.1"])
@pytest.mark.parametrize("codec", ["pcm_u8", "pcm_s16le", "pcm_s24le", "pcm_f32le", "wavpack"])
def test_the_samples_come_as_they_were_written(tmp_path, codec, layout):
    track = Track(codec, 8000, start=0.5, layout=layout)
    frames = list(sound_frames(write_video(tmp_path / "a.mkv", Track(), track), 1, no_beat))
    assert (frames[0].seconds, frames[0].rate) == (pytest.approx(0.5, abs=0.025), 8000)
    assert np.concatenate([frame.samples for frame in frames], axis=1) == pytest.approx(tone(track), abs=0.01)


FAULTS = {
    "good.mp4": set(),
    "none.mp4": {"no-sound"},
    "half.mp4": {"sound-short"},
    "late.mp4": {"sound-out-of-step"},
    "gap.mkv": {"sound-out-of-step"},
    "damaged.mp4": {"sound-damaged"},
}


@pytest.fixture(scope="module")
def videos(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sound")
    write_video(folder / "good.mp4", Track())
    write_video(folder / "none.mp4")
    write_video(folder / "half.mp4", Track(end=1))
    write_video(folder / "late.mp4", Track(start=0.4))
    write_video(folder / "gap.mkv", Track(gap=(0.8, 1.2)))
    write_video(folder / "damaged.mp4", Track(spoiled_at=1))
    return folder


def test_by_default_the_facts_change_no_status(videos, tmp_path):
    outcome = vidcheck("check", videos, "--loader", "pyav", "--jobs", 1, "--out", tmp_path / "run")
    assert outcome.code == 0
    assert "6 videos: 6 ok" in outcome.out
    line = "Sound is missing in 1 video, looks short in 1 video, looks out of step in 2 videos."
    assert line in outcome.out
    table = vidcheck("report", tmp_path / "run", "--format", "csv").out
    rows = {row["path"]: row for row in csv.DictReader(io.StringIO(table))}
    assert [rows["none.mp4"][name] for name in ("sound_tracks", "sound_codec")] == ["0", ""]
    assert [rows["gap.mkv"][f"sound_{name}"] for name in ("codec", "rate", "gaps")] == ["aac", "48000", "1"]
    assert float(rows["half.mp4"]["sound_end_offset_seconds"]) == pytest.approx(-1)


def test_the_settings_file_requires_sound_of_a_quick_check(videos, tmp_path):
    (tmp_path / "vidcheck.toml").write_text('require = ["sound"]')
    outcome = check(videos, "--quick", "--jobs", 1, loaders=["pyav"], cwd=tmp_path)
    assert outcome.code == 1
    assert {path: codes(record, "error") for path, record in outcome.records.items()} == FAULTS
    assert outcome.records["good.mp4"]["sound"][0]["codec"] == "aac"


def test_only_sound_that_is_out_of_step_can_be_mended(videos):
    records = list(api.check(videos, loaders="pyav", require="sound", jobs=1))
    errors = {
        one.code: assess(one) for record in records for one in record.findings if one.severity == "error"
    }
    assert errors.keys() == set().union(*FAULTS.values())
    assert all(one.blocks_training and one.is_failure and not one.is_lost_data for one in errors.values())
    mendable = {code: one.cure for code, one in errors.items() if one.is_mendable}
    assert mendable == {"sound-out-of-step": Cure.PAD_SOUND}


def test_the_plugin_requires_sound(videos, tmp_path):
    flags = [f"--vidcheck={videos}", "--vidcheck-loader=pyav", "--vidcheck-require=sound"]
    command = [sys.executable, "-m", "pytest", "--quiet", *flags]
    printed = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout
    assert "5 failed, 1 passed" in printed, printed


def test_an_unknown_requirement_is_refused(videos):
    with pytest.raises(ValueError, match=r"--require takes sound, .* not 'audio'"):
        api.check(videos, loaders="pyav", require=["audio"])


@pytest.mark.shared
def test_the_shared_cases():
    assert {name: set(judged(SHARED / "cases/sound" / name)[1]) for name in FAULTS} == FAULTS


@pytest.mark.shared
def test_of_the_real_videos_only_those_whose_sound_starts_apart_are_faulted():
    faults = {}
    for path in (SHARED / "real-videos").iterdir():
        try:
            tracks, found = judged(path)
        except BadFileError:
            continue
        if tracks:
            faults[path.name] = found
    assert len(faults) >= 15
    assert {name: found for name, found in faults.items() if found} == {
        "no-initial-keyframe.ts": ["sound-out-of-step"],  # 2.1 s before the first picture that decodes
        "sample.flv": ["sound-out-of-step"],  # 69 ms after the first picture
    }
