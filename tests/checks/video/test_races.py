"""A fault that comes by chance must not pass as `ok`, nor make a baseline come and go."""

from types import SimpleNamespace

import av
import msgspec
import pytest
from make_samples import encode, numbered
from support import check, findings

from vidcheck import Finding, Record
from vidcheck.checks.traits.detection import find_traits
from vidcheck.checks.traits.predictions.predictor import Predictor
from vidcheck.checks.traits.timing import Timeline
from vidcheck.commands.diff.behaviour import behaviour_of, new_faults
from vidcheck.loaders.registry import LOADERS
from vidcheck.media.scan import scan_video
from vidcheck.results.settings import Settings

pytestmark = pytest.mark.xdist_group("races")


@pytest.fixture(scope="module")
def record(tmp_path_factory):
    folder = tmp_path_factory.mktemp("races")
    source = encode(folder / "plain.mkv", numbered(), x264="bframes=0")
    with av.open(str(source)) as given, av.open(str(folder / "repeated.mkv"), "w") as output:
        stream = output.add_stream_from_template(given.streams.video[0])
        packets = [packet for packet in given.demux(video=0) if packet.size]
        packets[10].pts = packets[10].dts = packets[9].pts
        for packet in packets:
            packet.stream = stream
            output.mux(packet)
    return check(folder / "repeated.mkv", loaders=["decord", "opencv"]).record


def test_it_is_predicted_for_the_loader_that_has_it(record):
    predicted = [found for found in findings(record) if found["basis"] == "predicted"]
    assert [(found["loader"], found["code"], found["index"], found["cause"]) for found in predicted] == [
        ("decord", "wrong-frame", 10, "repeated-timestamps")
    ]
    assert record["fix"] is not None


@pytest.mark.parametrize(
    ("name", "x264", "indices"), [("a.avi", "", [22]), ("a.avi", "bframes=0", []), ("a.mp4", "", [])]
)
def test_without_timestamps_it_is_predicted_only_for_frames_held_to_the_end(name, x264, indices, tmp_path):
    timeline = Timeline(scan_video(str(encode(tmp_path / name, numbered(24), x264=x264)), lambda *_: None))
    decord = SimpleNamespace(
        spec=SimpleNamespace(loader=LOADERS["video"]["decord"]), info=SimpleNamespace(id="decord")
    )
    races = Predictor(timeline, find_traits(timeline, None, Settings()), Settings()).races(decord)
    assert [(race.index, race.cause) for race in races] == [(i, "missing-timestamps") for i in indices]


def test_a_baseline_holds_whether_or_not_it_showed(record):
    whole = msgspec.convert(record, Record)

    def behaviour(*stages):
        seen = [
            Finding(code="wrong-frame", severity="error", loader="decord", stage=stage, index=10, count=1)
            for stage in stages
        ]
        predicted = [found for found in whole.findings if found.basis == "predicted"]
        return behaviour_of(msgspec.structs.replace(whole, findings=(*seen, *predicted)), "decord")

    assert new_faults(behaviour(), behaviour("probe")) == new_faults(behaviour("probe"), behaviour()) == []
    assert [fault.stage for fault in new_faults(behaviour(), behaviour("order"))] == ["order"]
