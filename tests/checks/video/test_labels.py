"""What lists and LeRobot's tables say about time."""

import json

import pyarrow.parquet
import pytest
from hand_built import found_in
from make_samples import encode, numbered
from msgspec.structs import replace
from robot_datasets import named, write_dataset
from storage import web_server
from support import check, codes, finding, findings, result, stand_in, vidcheck

from vidcheck import open_run
from vidcheck.curation.mended import References
from vidcheck.results.assessment import needs_fix
from vidcheck.results.repairs import Repair
from vidcheck.sources.expectations import ClipTimes, Expectation, ListedReach, labels_digest
from vidcheck.sources.lerobot.tables import Camera, Episode
from vidcheck.sources.storage.stored_files import Stamp, StoredFile

pytestmark = pytest.mark.slow


def test_each_fault_of_an_episode_gets_its_name_from_the_packets(tmp_path):
    faults = {
        "short": ("episode-length", None),
        "long": ("episode-length", None),
        "drift": ("episode-timestamps", "table-drift"),
        "rate": ("episode-timestamps", "other-rate"),
        "gap": ("episode-timestamps", "variable-rate"),
        "size": ("episode-size", None),
        "missing": ("missing", None),
    }
    root, run = write_dataset(tmp_path / "set", "v2.1", [*faults, None]), tmp_path / "run"
    with web_server(root) as server:
        outcome = check(server.url, "--quick", "--out", run)
    assert named(outcome) == dict(enumerate(faults.values()))
    assert "8 episodes: 7 error, 1 unchecked" in outcome.err
    assert vidcheck("report", run, "--format", "episodes", "--keep", "unchecked").out == "[7]\n"
    assert 2 not in named(check(root, "--quick", "--tolerance", 0.01))


def test_in_a_shared_file_a_fault_condemns_only_its_episodes_and_a_new_table_is_noticed(tmp_path):
    root, run = (
        write_dataset(tmp_path / "set", "v3.0", [None, "short", None, "damage", None]),
        tmp_path / "run",
    )
    outcome = check(root, "--out", run, loaders=["pyav"])
    assert named(outcome) == {1: ("episode-length", None), 3: ("corrupt-frames", None)}
    assert "5 rows would get another episode's frames" in outcome.out
    assert json.loads(vidcheck("report", run, "--format", "episodes").out) == [0, 2, 4]
    assert "Resumed: 2" in check(root, "--out", run, loaders=["pyav"]).err
    (table,) = root.glob("data/*/*")
    pyarrow.parquet.write_table(pyarrow.parquet.read_table(table).slice(1), table)
    assert 0 in named(check(root, "--out", run, loaders=["pyav"]))


@pytest.mark.parametrize(
    ("text", "reach"),
    [
        ('{"content": [{"video": "a.mp4", "video_start": 1, "video_end": "2.5"}, {"video": "b.mp4"}]}', 2.5),
        ('{"video": "a.mp4", "start": 1, "end": 2}', 2),
        ("path;Start Time;End Time\na.mp4;0,5;1,5\n", 1.5),
        ("path,start,end\na.mp4,00:00:01,01:02.5\n", 62.5),
        ("path,youtube_id,time_start,time_end\na.mp4,x,100,110\n", None),
    ],
)
def test_ranges_are_read_from_named_fields(text, reach, tmp_path):
    (tmp_path / "list.txt").write_text(text)
    first, *others = (item.expectations for item in found_in([tmp_path / "list.txt"]).items())
    assert (first[0].reach if first else None, any(others)) == (reach, False)


def test_a_range_is_held_to_how_long_the_video_plays(tmp_path):
    encode(tmp_path / "steady.mp4", numbered(24))
    encode(
        tmp_path / "dropped.avi",
        numbered(24),
        stamps=[index + 24 * (index > 11) for index in range(24)],
        x264="bframes=0",
    )
    rows = ["steady.mp4,0,1.04\n", "dropped.avi,1.6,2\n", "steady.mp4,0,1.05\n", "steady.mp4,0.5,0.2\n"]
    (tmp_path / "list.csv").write_text("".join(["path,start,end\n", *rows]))
    records = check(tmp_path / "list.csv", "--quick", "--out", tmp_path / "run", loaders=["pyav"]).records
    assert "line 4" in finding(records["steady.mp4"], "clip-range")["message"]
    good = vidcheck(
        "report", tmp_path / "run", "--format", "good", "--keep", "unchecked", "--keep", "predicted"
    ).out
    assert good.splitlines(keepends=True)[1:] == rows[:2]


def test_a_time_must_give_the_frame_that_is_on_screen(corpus, tmp_path):
    root = corpus("h264_clean.mp4", "h264_variable_rate.mp4")
    rows = (
        json.dumps({"video": path.name, "video_start": 0.43, "video_end": 2.52}) for path in root.iterdir()
    )
    (root / "list.jsonl").write_text("\n".join(rows))
    run = tmp_path / "run"
    records = check(
        root / "list.jsonl", "--out", run, loaders=["pyav", "opencv", stand_in("Faithful")]
    ).records
    assert (
        codes(records["h264_clean.mp4"]),
        "0.422s" in records["h264_clean.mp4"]["loaders"][0]["probes"],
    ) == (set(), True)
    by_time = [
        found for found in findings(records["h264_variable_rate.mp4"], "wrong-frame") if found["details"]
    ]
    assert [(found["loader"], found["severity"]) for found in by_time] == [
        ("opencv", "error"),
        (result(records["h264_variable_rate.mp4"], stand_in("Faithful"))["id"], "error"),
    ]
    good = vidcheck("report", run, "--format", "good", "--loader", "pyav").out
    assert "h264_variable_rate.mp4" in good

    # A mended file with the same times would end OpenCV's fault, but not that of the arithmetic.
    record, same_times = (
        open_run(run).get("h264_variable_rate.mp4"),
        Repair(path="", outcome="fixed", reason=""),
    )
    (arithmetic,) = (found for found in record.findings if found.blames_arithmetic)
    others = tuple(found for found in record.findings if found is not arithmetic)
    assert References(to_times=True).refusal_of(record, same_times) is not None
    assert References(to_times=True).refusal_of(replace(record, findings=others), same_times) is None
    assert References(to_times=True).refusal_of(record, replace(same_times, fps=24.0)) is None
    assert needs_fix([arithmetic])


def test_the_digests_are_those_that_stored_runs_have():
    episode = Episode(0, 10, StoredFile("/set/table", Stamp(1, 2, 3)))
    camera = Camera(dataset="/set", cameras=1, fps=30.0, size=(64, 48), episodes=[episode])
    times, reach = ClipTimes((0.5, 1.0)), ListedReach(1.0, False, 1, "dali")
    assert labels_digest([reach]) is None
    assert labels_digest([reach, times]) == "1d1e1f60239494df"
    assert labels_digest([camera]) == "f679d5c369857c6f"
    assert labels_digest([camera, times]) == "053be6630e8d37cc"


def test_a_new_kind_of_expectation_changes_the_digest():
    class Stated(Expectation, frozen=True):
        frames: int

        def digest_parts(self):
            return {"frames": self.frames}

    assert len({None, labels_digest([Stated(1)]), labels_digest([Stated(2)])}) == 3
