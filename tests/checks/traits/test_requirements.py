"""`check --require`, and the profile of a corpus."""

from fractions import Fraction

import pytest
from support import SAMPLES

from vidcheck.checks.traits.requirements import find_unmet_requirement, longest_seek_frames
from vidcheck.checks.traits.timing import Timeline
from vidcheck.errors import UsageError
from vidcheck.media.scan import scan_video
from vidcheck.reports.profile import Profile
from vidcheck.results.records import VideoInfo
from vidcheck.results.target import parse_target

MET = [
    "fps=24",
    "short-side=144",
    "size=256x144",
    "keyframe-interval=24",
    "codec=H.264",
    "sdr",
    "square-pixels",
]


def missed(name, *required):
    timeline = Timeline(scan_video(str(SAMPLES / name), lambda *_: None))
    return [
        one
        for found in find_unmet_requirement(timeline, parse_target(required))
        for one in found.details["requirements"]
    ]


@pytest.mark.parametrize(
    "required", ["fps=23.976", "short-side=145", "size=144x256", "keyframe-interval=23", "codec=vp9"]
)
def test_a_near_miss_is_a_miss(required):
    assert (missed("h264_clean.mp4", *MET), missed("h264_clean.mp4", required)) == (
        [],
        [required.partition("=")[0]],
    )


def test_a_varying_rate_is_no_rate_and_a_seek_counts_from_a_keyframe():
    assert missed("h264_variable_rate.mp4", "fps=24") == ["fps"]
    assert longest_seek_frames(scan_video(str(SAMPLES / "h264_clean.mp4"), lambda *_: None)) == 24


@pytest.mark.parametrize(
    ("text", "rate"),
    [("29.97", Fraction(30000, 1001)), ("25.0", 25), ("12.5", Fraction(25, 2)), ("1/2", 0.5)],
)
def test_a_rate_is_read_as_people_write_it(text, rate):
    target = parse_target([f"fps={text}", *MET[1:]])
    assert (target.fps, parse_target(target.as_requirements())) == (rate, target)


@pytest.mark.parametrize(
    "texts",
    [
        ["fps"],
        ["fps=0"],
        ["fps=1/0"],
        ["size=3"],
        ["sdr=1"],
        ["loud"],
        ["fps=24", "fps=25"],
        ["short-side=-1"],
    ],
)
def test_a_requirement_that_means_nothing_is_refused(texts):
    with pytest.raises(UsageError):
        parse_target(texts)


def test_the_profile_names_the_odd_ones_out():
    profile = Profile()
    for number in range(10):
        fps, seek_frames = (30, 900) if number == 7 else (25, 50)
        video = VideoInfo(
            codec="h264",
            width=340,
            height=256,
            fps=fps,
            duration_seconds=2 + number,
            longest_seek_frames=seek_frames,
        )
        profile.add(f"{number}.mp4", video)
    assert list(profile.lines()) == [
        "Corpus: 25 fps (9), 30 fps (1); 340x256; H.264; 2.0 to 11.0 s long.",
        "Odd ones out: 7.mp4 (30 fps), 7.mp4 (a seek decodes up to 900 frames).",
    ]
