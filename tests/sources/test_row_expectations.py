"""What single rows expect of a video: the numbers that they state, and what DALI needs of them."""

import json

import pytest
from msgspec.structs import replace

from vidcheck.errors import UsageError
from vidcheck.results.records import Finding, Record, VideoInfo
from vidcheck.results.settings import settings_of
from vidcheck.run.request import Scope, corpus_of
from vidcheck.sources.addresses import Address
from vidcheck.sources.expectations import judged_by
from vidcheck.sources.lists.detection import open_list
from vidcheck.sources.lists.rows import Resolver, Syntax
from vidcheck.sources.lists.text import ListText

VIDEO = VideoInfo(codec="h264", width=160, height=120, duration_seconds=3.0, fps=25.0)
RECORD = Record(path="a.mp4", status="ok", frames=75, video=VIDEO)


@pytest.fixture
def judged(tmp_path):
    """Gives the findings that a list draws, if each of its videos has 75 frames of 160x120 at 25 fps."""

    def judge(text, list_format=None, record=RECORD, **settings):
        (tmp_path / "list.txt").write_bytes(text if isinstance(text, bytes) else text.encode())
        scope = Scope(sources=[str(tmp_path / "list.txt")], list_format=list_format)
        expected = [item.expectations for item in corpus_of(scope, settings_of(**settings)).items()]
        return [found for known in expected for found in judged_by(known, record).findings]

    return judge


def severities(findings):
    return [found.severity for found in findings]


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"num_frames": 75, "fps": 25.0, "height": 120, "width": 160, "duration": 3.02}, []),
        ({"num_frames": 76}, ["error"]),
        ({"num_frames": "1.400"}, ["error"]),
        ({"num_frames": "1 400"}, ["error"]),
        ({"num_frames": "75.000"}, []),
        ({"num_frames": 74}, ["warning"]),
        ({"num_frames": 75, "fps": 24}, ["warning"]),
        ({"num_frames": "75.0", "fps": "25000/1001", "duration": "00:00:03"}, []),
        ({"height": 160, "width": 120}, ["warning"]),
        ({"duration": 4}, ["warning"]),
        ({"duration": "PT00H00M03S"}, []),
        ({"duration": "PT00H00M30S"}, ["warning"]),
        ({"frame": 99, "fps": 25, "seconds": 3.0}, ["error"]),
        ({"frame": 99}, []),
        ({"num_frames": None, "fps": "nan", "height": -1, "width": "wide", "duration": "1/0"}, []),
        ({"fps": 2}, []),
        ({"fps": 2, "num_frames": 128, "conversations": "none"}, []),
        ({"start_frame": 10, "num_frames": 20, "duration": 0.8}, []),
        ({"start_frame": 10, "num_frames": 80}, ["error"]),
        ({"x": 3, "y": 3, "width": 20, "height": 20}, []),
    ],
)
def test_stated_numbers_are_compared_in_csv_and_json(judged, fields, expected):
    cells = ["" if value is None else str(value) for value in fields.values()]
    assert severities(judged(f"path,{','.join(fields)}\na.mp4,{','.join(cells)}\n")) == expected
    assert severities(judged(json.dumps({"path": "a.mp4", **fields}))) == expected


def test_a_turned_video_may_be_stated_either_way_and_labels_turns_all_off(judged):
    text = json.dumps({"path": "a.mp4", "resolution": {"height": 160, "width": 120}})
    turned = replace(RECORD, findings=(Finding(code="rotation", severity="note"),))
    assert severities(judged(text)) == ["warning"]
    assert severities(judged(text, record=turned)) == ["note"]
    assert judged(text, "labels") == []


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        ("a.mp4 0 0.0 2.0\na.mp4 1 2.11 2.115\n", {}, ["error"]),
        ("a.mp4 0 2.11 2.115\n", {"loaders": "pyav"}, []),
        ("a.mp4 0 2.11 2.115\n", {"loaders": "pyav", "forecast_dali": "1.35"}, ["error"]),
        ("a.mp4 0 2.0 2.3\n", {}, ["warning"]),
        ("a.mp4 0 2.0 2.3\n", {"sequence_length": 7}, []),
        ("a.mp4 0 2.0 2.3\n", {"loader_options": {"pad_sequences": True}}, []),
        ("a.mp4 0 0.2 0.4\n", {"sequence_length": 5}, ["warning"]),
        ("a.mp4 0 -20 -4\n", {"list_format": "dali-frames"}, []),
        ("a.mp4 0 -20 -5\n", {"list_format": "dali-frames"}, ["warning"]),
        ("a.mp4 0 70 -10\n", {"list_format": "dali-frames"}, ["error"]),
        ("b c.mp4 0 0.5 2.5\n", {}, ["error"]),
        ("b c.mp4 0\n", {"list_format": "dali"}, ["error"]),
        ("a.mp4 0\n".encode("utf-8-sig"), {"list_format": "dali"}, ["error"]),
        ("a.mp4 0\n".encode("utf-16"), {"list_format": "dali"}, ["error"]),
        ("air drumming/a.mp4 0\n", {}, []),
        ("path label start end\nair drumming/a.mp4 0 0.5 0.6\n", {}, []),
        ("air drumming/a.mp4 3 1 1\nb.mp4 1 2 3\n", {}, []),
        ("air drumming/a.mp4,0,0.5,0.6\n", {}, []),
        ("air drumming/a.mp4 0.5 0.6\n", {}, []),
        ("path,start,end\nair drumming/a.mp4,0.5,0.6\n", {}, []),
    ],
)
def test_only_a_list_that_is_plainly_for_dali_is_held_to_it(judged, text, options, expected):
    assert severities(judged(text, **options)) == expected


@pytest.mark.parametrize(
    ("text", "settings", "words"),
    [
        ("a.mp4 0 2.11 2.115\n", {}, "`path label start end`"),
        ("a.mp4 3 50 120\n", {}, "`path label start end`"),
        ("path,start,end\na.mp4,10,60\n", {}, "in seconds"),
        ("clip 70 90 0\n", {"frame_folders": True}, "`dir offset total label`"),
    ],
)
def test_a_finding_that_rests_on_a_guess_says_so(judged, text, settings, words):
    (found,) = judged(text, **settings)
    assert words in found.message
    assert "--list-format" in found.message
    assert not any("--list-format" in stated.message for stated in judged(text, "dali", **settings))


def test_a_wrong_total_is_found_beside_a_right_one(judged):
    (found,) = judged("clip 75 0\nclip 60 1\nclip 75 2\n", frame_folders=True)
    assert found.message.startswith("line 2 of the list counts on 60 frames")


def test_no_path_with_a_space_is_written_into_a_list_for_dali(tmp_path):
    (tmp_path / "list.txt").write_text("a.mp4 0\n")
    listed = open_list(
        ListText(str(tmp_path / "list.txt"), "list"), Resolver(str(tmp_path)), Syntax(is_for_dali=True)
    )
    with pytest.raises(UsageError, match="line 1: DALI could not read"):
        listed.swapped(
            next(listed.rows()), {Address(f"{tmp_path}/a.mp4"): Address(f"{tmp_path}/my fixes/a.mp4")}
        )
