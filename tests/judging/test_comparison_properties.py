"""Any shift, drop or repeat is named correctly, whether or not the loader's pixels are exact."""

import functools

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from support import SAMPLES

from vidcheck.checking.fitting import Fitter, ReferenceFrame
from vidcheck.judging import pixels
from vidcheck.judging.loader_findings import judge_loader
from vidcheck.judging.observation import Observation
from vidcheck.judging.verdicts import InOrder, Judge
from vidcheck.media.conversion import Conversion
from vidcheck.media.reference import ReferenceFacts, decode_reference
from vidcheck.media.scan import scan_video
from vidcheck.results.settings import LoaderInfo

FRAMES, KEYFRAMES = 30, [0, 24]
CONVERSION = Conversion("accurate-bilinear")

seeded = settings(derandomize=True, max_examples=40, deadline=None, database=None)
videos = st.sampled_from(["h264_clean.mp4", "h264_nearly_still.mp4"])
indices = st.integers(0, FRAMES - 1)


@functools.cache
def reference(name):
    scan = scan_video(path := str(SAMPLES / name), lambda *_: None)
    frames = list(decode_reference(path, scan, ReferenceFacts(), lambda *_: None))[:FRAMES]
    return scan, [ReferenceFrame(frame, scan.tags.orientation) for frame in frames]


def observe(name, order, rounds):
    """What the comparison makes of a loader that delivers these frames."""
    scan, frames = reference(name)
    fitter, read = Fitter(scan, CONVERSION, not rounds, lambda: None), InOrder([], [], {}, {})
    for index, frame in enumerate(frames):
        if index >= len(order):
            rendering = fitter.render(frame)
            read.signatures[index] = rendering.signature
        else:
            picture = frames[order[index]].render(CONVERSION, (144, 256)).picture
            if rounds:
                noise = np.random.default_rng(order[index]).integers(-1, 2, picture.shape)
                picture = (picture + noise).clip(0, 255).astype(np.uint8)
            read.delivered.append(pixels.checksum(picture))
            rendering, difference = fitter.follow(frame, picture, read.delivered[-1])
            if difference:
                read.differences[index], read.signatures[index] = difference, rendering.signature
        read.expected.append(rendering.checksum)
    judge = Judge(read, not rounds, True, True)
    faults = {index: fault for index in read.differences if (fault := judge.in_order_fault(index))}
    return Observation(read, opened=True, reached_end=True, faults=faults)


def assert_named(name, order, rounds):
    seen = observe(name, order, rounds)
    assert {i: fault.returned_index for i, fault in seen.faults.items()} == {
        i: f for i, f in enumerate(order) if i != f
    }
    return {
        found.code: found
        for found in judge_loader(LoaderInfo(id="a", name="a"), seen, KEYFRAMES, "h264", False)[1]
    }


@seeded
@given(videos, indices, st.integers(-5, 5), st.booleans())
def test_a_shift(name, start, shift, rounds):
    order = [min(max(i + shift, 0), FRAMES - 1) if i >= start else i for i in range(FRAMES)]
    assert ("wrong-frame" in assert_named(name, order, rounds)) == (order != sorted(range(FRAMES)))


@seeded
@given(videos, indices | st.sampled_from(KEYFRAMES), st.booleans())
def test_a_drop(name, dropped, rounds):
    found = assert_named(name, [i for i in range(FRAMES) if i != dropped], rounds)
    assert ("frame-count" in found, "dropped-keyframe" in found) == (True, dropped in KEYFRAMES)


@seeded
@given(videos, st.integers(1, FRAMES - 1), st.booleans())
def test_a_repeat(name, index, rounds):
    found = assert_named(name, [i - (i == index) for i in range(FRAMES)], rounds)["wrong-frame"]
    assert (found.index, found.returned_index, "repeating" in found.message) == (index, index - 1, True)
