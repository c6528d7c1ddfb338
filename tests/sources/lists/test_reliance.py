"""What a row relies on in its video, wherever in the row that stands."""

import pytest

from vidcheck.sources.lists.reliance import reliance_of
from vidcheck.sources.lists.rows import Stated


@pytest.mark.parametrize(
    ("fields", "relied_on"),
    [
        ({"objects": [{"bbox": [0, 0, 4, 4]}]}, "has_place"),
        ({"meta": {"width": 96}}, "has_place"),
        ({"size": [96, 64]}, "has_place"),
        ({"w": "96"}, "has_place"),
        ({"clips": [{"start_frame": 3}]}, "numbers_frames"),
        ({"frame_indices": [1, 2]}, "numbers_frames"),
        ({"audio": "audio/5.wav"}, "names_timed_file"),
        ({"audios": ["a.mp4"]}, "uses_sound"),
        ({"options": {"use_audio_in_video": True}}, "uses_sound"),
        ({"size": 1024, "use_audio_in_video": False, "resized_width": 28, "max_frames": 8}, None),
    ],
)
def test_a_field_at_any_depth_says_what_a_row_relies_on(fields, relied_on):
    assert reliance_of({"video": "a.mp4", **fields}) == (relied_on and Stated(**{relied_on: True}))
