"""Each reason why `fn.readers.video` takes a rate for variable has its own name."""

from fractions import Fraction
from itertools import accumulate

import av
import pytest
from make_samples import encode, numbered

from vidcheck.checks.traits.detection import find_traits
from vidcheck.checks.traits.predictions.legacy_reader import outlook_for
from vidcheck.checks.traits.timing import Timeline
from vidcheck.media.scan import scan_video
from vidcheck.results.settings import Forecast, Settings

CLOCK = 90000


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    return encode(tmp_path_factory.mktemp("rates") / "a.mp4", numbered(48), x264="bframes=0")


def retimed(source, path, durations):
    options = {"video_track_timescale": str(CLOCK)}
    with av.open(str(source)) as given, av.open(str(path), "w", options=options) as output:
        stream = output.add_stream_from_template(given.streams.video[0])
        for duration, stamp, packet in zip(
            durations, accumulate([0, *durations]), given.demux(), strict=False
        ):
            packet.time_base, packet.stream = Fraction(1, CLOCK), stream
            packet.pts, packet.dts, packet.duration = stamp, stamp, duration
            output.mux(packet)
    return path


def traits_and_forecast(path):
    timeline = Timeline(scan_video(str(path), lambda *_: None))
    traits = {trait.code for trait in find_traits(timeline, None, Settings())}
    return traits, outlook_for(timeline, traits, Forecast("dali-reader", "2.0.0"), Settings()).findings


@pytest.mark.parametrize(
    ("durations", "trait"),
    [
        ([3753, 3754, 3754, 3754] * 12, "rounded-timestamps"),
        ([2970, 3060, 2970] * 16, "rounded-timestamps"),  # remuxed from milliseconds
        ([3010, 2993, 3004, 2993] * 12, "timestamp-jitter"),
        ([2700] * 4 + [3000] * 44, "variable-rate"),
        ([2970] * 24 + [3060] * 24, "variable-rate"),
        ([2250] * 47 + [3600], "last-frame-duration"),
        ([3000] * 47 + [3048], "last-frame-duration"),  # the header's rate is a whole number of ticks
        ([3000] * 47 + [10], "last-frame-duration"),
    ],
)
def test_the_trait_is_the_cause_of_all_that_is_predicted(durations, trait, source, tmp_path):
    traits, forecast = traits_and_forecast(retimed(source, tmp_path / "a.mp4", durations))
    assert (traits, {finding.cause for finding in forecast}) == ({trait}, {trait})


def test_a_long_last_frame_hangs_once_the_file_is_let_in(source, tmp_path):
    _, forecast = traits_and_forecast(retimed(source, tmp_path / "a.mp4", [2250] * 47 + [3600]))
    assert "hang" in [finding.code for finding in forecast]


def test_even_times_have_no_trait(source, tmp_path):
    assert traits_and_forecast(retimed(source, tmp_path / "a.mp4", [3003] * 48)) == (set(), [])


def test_the_times_that_pyav_makes_up_for_asf_are_no_late_start(tmp_path):
    traits, _ = traits_and_forecast(encode(tmp_path / "a.asf", numbered(24), x264="bframes=0"))
    assert "missing-timestamps" in traits
    assert "late-start" not in traits
