"""The quick way through planes gives the very bytes of the direct one."""

import av
import numpy as np
import pytest

from vidcheck.media import conversion
from vidcheck.media.tags import PictureTags


@pytest.mark.parametrize("upsampling", [name for name in conversion.UPSAMPLINGS if "accurate" in name])
@pytest.mark.parametrize("size", [(2, 2), (64, 48), (161, 121), (340, 256), (854, 480)])
def test_planar_rgb_changes_no_byte(upsampling, size, monkeypatch):
    frame, generator = av.VideoFrame(*size, "yuv420p"), np.random.default_rng(0)
    for plane in conversion.planes_of(frame, np.uint8):
        plane[...] = generator.integers(0, 256, plane.shape)
    ways = [
        conversion.Conversion(upsampling, matrix, full_range)
        for matrix in ("bt601", "bt709", "bt2020")
        for full_range in (False, True)
    ]
    quick = [conversion.convert(frame, PictureTags(), way) for way in ways]
    monkeypatch.setattr(conversion, "_PLAIN_FORMATS", ())
    assert np.array_equal(quick, [conversion.convert(frame, PictureTags(), way) for way in ways])
