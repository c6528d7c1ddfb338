"""Faults are found, and named, in every chroma format, depth and odd size."""

import functools
import itertools
import os
import random

import av
import numpy as np
import pytest
from in_process import check_in_process
from make_samples import encode
from stand_ins import Faithful

FRAMES, SPOILED = 14, (0, 5, 12)
EXAMPLES = int(os.environ.get("VIDCHECK_FAULT_EXAMPLES", 40))
FORMATS = [
    *(f"yuv{chroma}p{depth}" for chroma in (420, 422, 444) for depth in ("", "10le", "12le")),
    *("yuv440p", "yuv411p", "yuv410p", "gray", "gray10le", "gray12le", "gbrp10le"),
]
SIZES = [(64, 48), (63, 48), (64, 47), (65, 49)]


def stripes(index, width, height):
    """Of two colours with the same luma, so that only chroma moves."""
    is_first = (np.arange(width) + index + np.arange(height)[:, None] // 8) % 16 < 3
    return np.where(is_first[..., None], (200, 90, 60), (40, 150, 170))


def texture(index, width, height):
    return np.random.default_rng(0).integers(40, 216, (50, 80, 3))[:height, index : index + width]


def faint_motion(index, width, height):
    """Neighbouring frames are within the widest band of each other."""
    return texture(0, width, height) + texture(index, width, height)[..., :1] // 64


def fade(index, width, height):
    return np.full((height, width, 3), 60 + 2 * index)


@pytest.fixture(scope="module")
def video_of(tmp_path_factory):
    folder = tmp_path_factory.mktemp("formats")

    @functools.cache
    def make(scene, pixel_format, size):
        pictures = (scene(index, *size).astype(np.uint8) for index in range(FRAMES))
        path = folder / f"{scene.__name__}-{pixel_format}-{size[0]}x{size[1]}.mkv"
        return encode(path, pictures, "ffv1", pixel_format=pixel_format)

    return make


def faults(video, change):
    """Returns the frame that each faulty index gave, with the pictures before and after the change."""
    before = Faithful(str(video)).frames
    after = change(list(before))

    class Changed(Faithful):
        def frame(self, index):
            return (self.frames if self.is_known_clip else after)[index]

    found = check_in_process(video, Changed, sequence_length=4)[1].in_order.faults
    return {index: fault.returned_index for index, fault in found.items()}, before


def cases(*choices):
    every = list(itertools.product(*choices))
    return random.Random(0).sample(every, min(len(every), EXAMPLES))


def test_another_frame_to_the_bit_is_that_frame(video_of):
    for case in cases([stripes, texture, faint_motion, fade], FORMATS, SIZES, SPOILED):
        index, other = case[3], abs(case[3] - 2)
        found, pictures = faults(video_of(*case[:3]), lambda p, i=index, o=other: [*p[:i], p[o], *p[i + 1 :]])
        if np.array_equal(pictures[index], pictures[other]):  # grey or thinned chroma can hide the motion
            assert not found, case
        else:
            assert list(found) == [index], case
            assert np.array_equal(pictures[found[index]], pictures[other]), case


@pytest.mark.parametrize("size", SIZES[::3])
@pytest.mark.parametrize("pixel_format", ["yuv444p", "yuv444p10le", "gbrp10le"])
def test_colours_may_not_move_where_nothing_is_upsampled(video_of, pixel_format, size):
    video = video_of(stripes, pixel_format, size)
    assert list(faults(video, lambda p: [np.roll(one, 3, 1) for one in p])[0]) == list(range(FRAMES))


def test_swscales_coarsest_way_halves_full_chroma_and_is_known(video_of):
    video = video_of(texture, "yuv444p", SIZES[0])
    with av.open(str(video)) as container:
        frames = container.decode(video=0)
        coarse = [frame.to_ndarray(format="rgb24", interpolation="FAST_BILINEAR") for frame in frames]
    found, fine = faults(video, lambda _: coarse)
    assert (found, abs(coarse[0].astype(int) - fine[0]).max() > 16) == ({}, True)


@pytest.mark.parametrize("pixel_format", ["yuv444p", "yuv422p", "yuv420p10le", "gray"])
@pytest.mark.parametrize("shift", [-1, 1])
def test_no_other_conversion_absorbs_a_shift_in_a_flat_fade(video_of, pixel_format, shift):
    order = np.clip(np.arange(FRAMES) + shift, 0, FRAMES - 1).tolist()
    found, _ = faults(video_of(fade, pixel_format, SIZES[0]), lambda p: [p[index] for index in order])
    assert found == {index: other for index, other in enumerate(order) if index != other}


def test_a_loader_that_brightens_every_video_gives_no_other_frames_of_a_fade(video_of):
    class Brightens(Faithful):
        def frame(self, index):
            return np.minimum(self.frames[index], 248) + np.uint8(7)

    record, _ = check_in_process(video_of(fade, "yuv420p", SIZES[0]), Brightens)
    assert {finding.code for finding in record.findings if finding.loader} == {"pixels-diverge"}


def test_a_long_flat_start_and_a_late_detail_each_show_their_part_of_the_conversion(tmp_path):
    pictures = [fade(0, 64, 48)] * 17 + [texture(index, 64, 48) for index in range(3)]
    video = encode(
        tmp_path / "a.mkv", (one.astype(np.uint8) for one in pictures), "ffv1", pixel_format="yuv422p10le"
    )
    with av.open(str(video)) as container:
        way = {"interpolation": "POINT", "src_color_range": 2}
        converted = [frame.to_ndarray(format="rgb24", **way) for frame in container.decode(video=0)]
    found, usual = faults(video, lambda _: converted)
    assert (found, np.array_equal(converted[0], usual[0])) == ({}, False)


def rounded(picture):
    return picture ^ (picture >> 3 & 1)


@pytest.mark.parametrize("scene", [stripes, faint_motion])
def test_a_loader_that_rounds_is_caught_repeating_its_own_picture(video_of, scene):
    video = video_of(scene, "yuv420p10le", (65, 49))

    class Rounds(Faithful):
        def frame(self, index):
            return rounded(self.frames[index]) ^ (2 * (not self.is_known_clip))

    class Repeats(Rounds):
        def frame(self, index):
            return super().frame(10 if index == 12 else index)

    assert not check_in_process(video, Rounds)[1].in_order.faults
    found = check_in_process(video, Repeats)[1].in_order.faults
    assert {index: fault.returned_index for index, fault in found.items()} == {12: 10}


def test_rounding_that_turns_a_flat_frame_into_its_neighbour_is_no_fault(tmp_path):
    pictures = (np.full((48, 64, 3), 60 + index, np.uint8) for index in range(FRAMES))
    video = encode(tmp_path / "a.mkv", pictures, "ffv1", pixel_format="gray10le")
    assert faults(video, lambda p: [one & 254 for one in p])[0] == {}


@pytest.mark.parametrize("pixel_format", ["gray10le", "yuv444p"])
def test_an_unknown_curve_on_a_fade_invents_no_other_frame(tmp_path, pixel_format):
    class Darkens(Faithful):
        def frame(self, index):
            return self.frames[index] - np.uint8(12 * (not self.is_known_clip))

    pictures = (np.full((48, 64, 3), 20 + 6 * index, np.uint8) for index in range(30))
    record, _ = check_in_process(
        encode(tmp_path / "a.mkv", pictures, "ffv1", pixel_format=pixel_format), Darkens
    )
    assert {finding.code for finding in record.findings if finding.severity == "error"} == {"pixels-diverge"}


@pytest.mark.parametrize(("pixel_format", "bits"), [("gray", 8), ("gray10le", 10), ("gray16le", 16)])
def test_grey_that_is_tagged_limited_may_be_read_in_either_range(tmp_path, pixel_format, bits):
    class FollowsTheTag(Faithful):
        def frame(self, index):
            if self.is_known_clip:
                return self.frames[index]
            return np.rint((self.frames[index] - 16.0) * 255 / 219).clip(0, 255).astype(np.uint8)

    with av.open(str(tmp_path / "a.mkv"), "w") as output:
        stream = output.add_stream("ffv1", rate=24, width=64, height=48, pix_fmt=pixel_format, color_range=1)
        for index in range(FRAMES):
            frame = av.VideoFrame(64, 48, pixel_format)
            luma = (texture(index, 64, 48)[..., 0] << (bits - 8)).astype(f"u{-(-bits // 8)}")
            frame.planes[0].update(luma.tobytes())
            output.mux(stream.encode(frame))
        output.mux(stream.encode())
    for loader, said in ((Faithful, "full range"), (FollowsTheTag, "limited range")):
        record, _ = check_in_process(tmp_path / "a.mkv", loader)
        assert (record.status, said in record.loaders[0].conversion) == ("ok", True)
