"""No fault agrees unless it is within the loader's rounding, and no right loader is an error."""

import functools
import os

import cv2
import numpy as np
import pytest
from faulty_pictures import FAULTS, PIXELS, FaultyLoader, like_a_gpu, swscale
from hypothesis import given, settings
from hypothesis import strategies as st
from in_process import check_in_process
from make_samples import encode, nearly_still, numbered

FRAMES = 20
EXAMPLES = int(os.environ.get("VIDCHECK_FAULT_EXAMPLES", 80))


def panning(frames):
    """Soft colours that move by a pixel in each frame, as a camera's do."""
    scene = cv2.resize(np.random.default_rng(0).integers(256, size=(12, 20, 3), dtype=np.uint8), (200, 128))
    return (scene[:, index : index + 170].copy() for index in range(frames))


def fading_in(frames):
    """The first pictures say nothing of the conversion."""
    return (
        (picture * max(0, index - 3) // frames).astype(np.uint8)
        for index, picture in enumerate(p.astype(int) for p in numbered(frames))
    )


SCENES = [numbered, nearly_still, panning, fading_in]
PLACES = {
    "all frames": lambda index, is_seek: True,
    "all but the first": lambda index, is_seek: index > 0,
    "the first": lambda index, is_seek: index == 0,
    "one": lambda index, is_seek: index == 11,
    "the last": lambda index, is_seek: index == FRAMES - 1,
    "every third": lambda index, is_seek: index % 3 == 2,
    "after seeks": lambda index, is_seek: is_seek,
    "in order": lambda index, is_seek: not is_seek,
}


@pytest.fixture(scope="module")
def video_of(tmp_path_factory):
    folder = tmp_path_factory.mktemp("scenes")
    return functools.cache(lambda scene: encode(folder / f"{scene.__name__}.mp4", scene(FRAMES), crf=18))


def checked(video, *arguments):
    record, _ = check_in_process(video, lambda path: FaultyLoader(path, *arguments), sequence_length=4)
    return record.loaders[0].outcome, {finding.code: finding for finding in record.findings if finding.loader}


@settings(derandomize=True, max_examples=EXAMPLES, deadline=None, database=None)
@given(st.randoms(use_true_random=True))
def test_no_fault_agrees(video_of, random):
    scene, pixels, fault, place = case = [
        random.choice(list(names)) for names in (SCENES, PIXELS, FAULTS, PLACES)
    ]
    harm_levels = []
    outcome, found = checked(video_of(scene), pixels, FAULTS[fault], PLACES[place], harm_levels)
    if max(harm_levels, default=0) > PIXELS[pixels][1]:
        may_doubt = pixels not in ("exact", "noisy", "noisier", "gpu") and place not in (
            "after seeks",
            "in order",
        )
        assert outcome in ("differs", *["unavailable"] * may_doubt), case
    elif not any(harm_levels):
        assert outcome != "differs", (case, found)


@pytest.mark.parametrize("pixels", PIXELS)
def test_a_right_loader_agrees(video_of, pixels):
    for scene in (panning, fading_in):
        outcome, found = checked(video_of(scene), pixels)
        assert (outcome, found.keys() - {"resized"}) == ("agrees", set()), scene


def test_a_resize_that_is_not_known_is_unchecked_but_its_seeks_are_held_to_itself(video_of, monkeypatch):
    monkeypatch.setitem(
        PIXELS, "cropped", (lambda *planes: cv2.resize(swscale(*planes)[8:, 8:], (90, 60)), 0)
    )
    outcome, found = checked(video_of(panning), "cropped")
    assert (outcome, "without the resize" in found["not-checked"].message) == ("unavailable", True)
    outcome, found = checked(video_of(panning), "cropped", FAULTS["tinted"], PLACES["after seeks"])
    assert (outcome, "that the loader gave in order" in found["pixels-diverge"].message) == ("differs", True)


def test_noise_that_differs_from_read_to_read_is_rounding(video_of, monkeypatch):
    def dithered(*planes, generator=np.random.default_rng(0)):  # noqa: B008 (one for all calls)
        picture = swscale(*planes)
        return (picture + generator.integers(-1, 2, picture.shape)).clip(0, 255).astype(np.uint8)

    monkeypatch.setitem(PIXELS, "dithered", (dithered, 2))
    assert checked(video_of(panning), "dithered") == ("agrees", {})


def test_an_upsampling_that_is_not_known_agrees_and_is_named(video_of, monkeypatch):
    def leaning(y, u, v):
        return like_a_gpu(y, *(cv2.blur(plane, (2, 1), anchor=(0, 0)) // 2 + plane // 2 for plane in (u, v)))

    monkeypatch.setitem(PIXELS, "leaning", (leaning, 0))
    record, _ = check_in_process(video_of(panning), lambda path: FaultyLoader(path, "leaning"))
    assert (record.status, record.loaders[0].conversion.endswith("any chroma upsampling")) == ("ok", True)


def test_a_conversion_that_changes_on_the_way_is_an_error(video_of):
    def bgr(rgb, now, *_):
        return rgb(*now)[..., ::-1]

    for place in ("all but the first", "the first"):
        outcome, found = checked(video_of(numbered), "gpu", bgr, PLACES[place])
        assert (outcome, found["pixels-diverge"].index) == ("differs", 0)


def test_a_blend_is_named(video_of):
    found = checked(video_of(numbered), "noisy", FAULTS["blend"], PLACES["one"])[1]
    assert "index 11 is mixed with frame 10" in found["pixels-diverge"].message
