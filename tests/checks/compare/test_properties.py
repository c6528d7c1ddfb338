"""Any shift, drop or repeat is named correctly, whether or not the loader's pixels are exact."""

import functools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from in_process import check_in_process
from make_samples import encode, nearly_still, numbered
from stand_ins import Faithful, Rounds

from vidcheck.checks.compare.pixels import gap

FRAMES, KEYFRAMES = 30, [0, 24]

seeded = settings(derandomize=True, max_examples=20, deadline=None, database=None)
videos = st.sampled_from([numbered, nearly_still])
loaders = st.sampled_from([Faithful, Rounds])
indices = st.integers(0, FRAMES - 1)


@pytest.fixture(scope="module")
def named(tmp_path_factory):
    """Holds the real check to the frames that a loader delivers, and gives the findings by their codes."""
    folder = tmp_path_factory.mktemp("videos")
    video_of = functools.cache(lambda pictures: encode(folder / f"{pictures.__name__}.mp4", pictures(FRAMES)))

    def assert_named(pictures, order, loader):
        class Reordered(loader):
            def __iter__(self):
                return map(self.frame, order)

        record, run = check_in_process(video_of(pictures), Reordered)
        returned = {index: fault.returned_index for index, fault in run.in_order.faults.items()}
        assert returned == {index: frame for index, frame in enumerate(order) if index != frame}
        return {finding.code: finding for finding in record.findings}

    return assert_named


@seeded
@given(videos, indices, st.integers(-5, 5), loaders)
def test_a_shift(named, video, start, shift, loader):
    order = [min(max(i + shift, 0), FRAMES - 1) if i >= start else i for i in range(FRAMES)]
    assert ("wrong-frame" in named(video, order, loader)) == (order != sorted(range(FRAMES)))


@seeded
@given(videos, indices | st.sampled_from(KEYFRAMES), loaders)
def test_a_drop(named, video, dropped, loader):
    found = named(video, [i for i in range(FRAMES) if i != dropped], loader)
    assert ("frame-count" in found, "dropped-keyframe" in found) == (True, dropped in KEYFRAMES)


@seeded
@given(videos, st.integers(1, FRAMES - 1), loaders)
def test_a_repeat(named, video, index, loader):
    found = named(video, [i - (i == index) for i in range(FRAMES)], loader)["wrong-frame"]
    assert (found.index, found.returned_index, "repeating" in found.message) == (index, index - 1, True)


@seeded
@given(st.integers(1, 400), st.integers(1, 400), st.sampled_from([1, 2, 4, 5, 255]))
def test_the_gap_is_what_plain_arithmetic_gives(height, width, levels):
    generator = np.random.default_rng(height)
    expected = generator.integers(0, 256, (height, width, 3))
    picture = (expected + generator.integers(-levels, levels + 1, expected.shape)).clip(0, 255)
    signed = (picture - expected).reshape(-1, 3)
    assert gap(picture.astype(np.uint8), expected.astype(np.uint8)) == (
        pytest.approx(np.square(signed).mean()),
        (-signed).max(axis=0).clip(0).tolist(),
        signed.max(axis=0).clip(0).tolist(),
    )
