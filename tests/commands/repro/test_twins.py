"""A twin has its original's structure and nothing of its content, and the search for the least is bounded."""

import av
import make_samples
import pytest
from support import SAMPLES

from vidcheck.commands.repro.blueprint import blueprint_of
from vidcheck.commands.repro.faults import error_words
from vidcheck.commands.repro.privacy import redactor_for
from vidcheck.commands.repro.search import MAX_TRIES, TwinSearch
from vidcheck.commands.repro.twin import make_twin
from vidcheck.media.reference import Video
from vidcheck.media.scan import scan_video


def no_beat(*_):
    pass


def blueprint(path):
    return blueprint_of(Video(str(path), scan_video(str(path), no_beat), no_beat))


def tagged_video(folder):
    pictures = make_samples.numbered(4)
    return make_samples.encode(folder / "patient 0042.mp4", pictures, tags={"title": "Ward Seven"})


@pytest.mark.parametrize(
    "name",
    [
        *("h264_b_frames.avi", "h264_bt709.mp4", "h264_edit_list.mp4", "h264_no_leading_keyframe.mp4"),
        *("h264_open_gop.mp4", "h264_rotated.mp4", "h264_transport_stream.ts", "vp9_variable_rate.mp4"),
    ],
)
def test_a_twin_scans_as_its_original_does(name, tmp_path):
    original = blueprint(SAMPLES / name)
    (tmp_path / name).write_bytes(make_twin(original.shrunk_to((64, 48)), no_beat))
    twin = scan_video(str(tmp_path / name), no_beat)
    assert twin.sizes == ((64, 48),)
    for fact in ("container", "codec", "tags", "time_base", "duration_pts", "reordered_frames", "packets"):
        assert getattr(twin, fact) == getattr(original.scan, fact), fact


def test_a_twin_has_no_tag_or_encoder_text(tmp_path):
    path = tagged_video(tmp_path)
    twin = make_twin(blueprint(path), no_beat)
    for text in (b"Ward Seven", b"x264 - core"):
        assert text in path.read_bytes()
        assert text not in twin


def test_a_twin_has_pictures_of_its_own(tmp_path):
    one, other = (
        make_samples.encode(tmp_path / f"{number}.mp4", pictures)
        for number, pictures in enumerate([make_samples.numbered(4), make_samples.nearly_still(4)])
    )
    twin = make_twin(blueprint(one), no_beat)
    assert twin == make_twin(blueprint(other), no_beat)
    (tmp_path / "twin.mp4").write_bytes(twin)
    with av.open(str(tmp_path / "twin.mp4")) as container:
        assert len({frame.to_ndarray().tobytes() for frame in container.decode()}) == 4


def test_a_loaders_words_lose_the_path_the_name_and_the_tags(tmp_path):
    path = tagged_video(tmp_path)
    said = f"Error in {str(path)!r} (patient 0042, Ward Seven) at index 3: see {str(path)[:-9]}…"
    assert redactor_for(str(path))(said) == "Error in '<video>' (<video>, <video>) at index 3: see <video>"


def test_an_error_is_known_by_its_plain_words():
    said = "RuntimeError: no frame 12 in <video>, sorry (it printed: more)"
    assert error_words(said) == ["no", "frame", "in", "sorry"]


def test_the_search_finds_the_shortest_and_smallest_twin():
    search = TwinSearch(lambda twin: len(twin.slots) >= 29)
    search.run(blueprint(SAMPLES / "vp9_clean.mp4"), 0)
    assert (len(search.failing[-1].slots), search.failing[-1].size) == (29, (64, 48))


def test_the_search_keeps_the_size_that_a_fault_needs():
    search = TwinSearch(lambda twin: twin.size == (256, 144))
    search.run(blueprint(SAMPLES / "vp9_clean.mp4"), 0)
    assert (len(search.failing[-1].slots), search.failing[-1].size) == (1, (256, 144))


def test_the_search_is_bounded():
    original = blueprint(SAMPLES / "h264_long_preroll.mp4")
    hanging, passing = TwinSearch(lambda twin: len(twin.slots) > 130, 2), TwinSearch(lambda _: False)
    hanging.run(original, 0)
    passing.run(original, 0)
    assert (len(hanging.failing), passing.failing) == (2, [])
    assert passing.tries <= MAX_TRIES
