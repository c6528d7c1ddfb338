"""What the sequence parameter sets of H.264 and HEVC say that PyAV does not. Any bytes are safe to pass."""

import contextlib
from collections.abc import Iterable
from typing import NamedTuple

from vidcheck.media import nal

# Profiles whose parameter sets state a chroma format; all others are 4:2:0.
_H264_HIGH_PROFILES = frozenset({44, 83, 86, 100, 110, 118, 122, 128, 134, 135, 138, 139, 244})
_MONOCHROME, _420, _444 = 0, 1, 3
_MAX_BYTES = 2048


class ParameterSet(NamedTuple):
    set_id: int
    is_monochrome: bool  # FFmpeg calls such an H.264 stream yuv420p
    reference_frames: int
    # How H.264 numbers its frames:
    number_bits: int = 0
    has_plane_number: bool = False
    allows_gaps: bool = False


def first_parameter_set(codec: str, units: Iterable[bytes]) -> ParameterSet | None:
    for unit in units:
        if nal.unit_type(codec, unit) == nal.SPS_TYPES[codec]:
            with contextlib.suppress(EOFError):
                return read_parameter_set(codec, unit)
    return None


def read_parameter_set(codec: str, unit: bytes) -> ParameterSet:
    """Parse one sequence parameter set. Raises EOFError if it is cut short."""
    return (
        _read_h264(nal.Bits(unit[1:_MAX_BYTES]))
        if codec == "h264"
        else _read_hevc(nal.Bits(unit[2:_MAX_BYTES]))
    )


def _read_h264(bits: nal.Bits) -> ParameterSet:
    """Parse an H.264 parameter set, whose fields are in the standard's section 7.3.2.1.1."""
    profile, _level, set_id = bits.take(8), bits.take(16), bits.number()
    chroma, has_plane_number = _420, False
    if profile in _H264_HIGH_PROFILES:
        chroma = bits.number()
        if chroma == _444:
            has_plane_number = bool(bits.take(1))
        _luma_depth, _chroma_depth, _is_lossless = bits.number(), bits.number(), bits.take(1)
        has_scaling_lists = bits.take(1)
        if has_scaling_lists:
            for place in range(12 if chroma == _444 else 8):
                is_present = bits.take(1)
                if is_present:
                    _skip_scaling_list(bits, 16 if place < 6 else 64)
    number_bits, order_type = bits.number() + 4, bits.number()
    if order_type == 0:
        bits.number()
    elif order_type == 1:
        _flag, _offset, _field_offset = bits.take(1), bits.number(), bits.number()
        for _ in range(bits.number()):
            bits.number()
    references, allows_gaps = bits.number(), bool(bits.take(1))
    return ParameterSet(set_id, chroma == _MONOCHROME, references, number_bits, has_plane_number, allows_gaps)


def _skip_scaling_list(bits: nal.Bits, length: int) -> None:
    scale = 8
    for _ in range(length):
        code = bits.number()
        scale = (scale + ((code + 1) // 2 if code % 2 else -code // 2)) % 256
        if not scale:
            return


def _read_hevc(bits: nal.Bits) -> ParameterSet:
    """Parse an HEVC parameter set, whose fields are in the standard's sections 7.3.2.2.1 and 7.3.3."""
    _video_set, more_layers, _nesting, _profile = bits.take(4), bits.take(3), bits.take(1), bits.take(96)
    layer_bits = sum(88 * bits.take(1) + 8 * bits.take(1) for _ in range(more_layers))
    bits.take(layer_bits + (2 * (8 - more_layers) if more_layers else 0))
    set_id, chroma = bits.number(), bits.number()
    if chroma == _444:
        _has_planes = bits.take(1)
    _width, _height, is_cropped = bits.number(), bits.number(), bits.take(1)
    if is_cropped:
        _crop = [bits.number() for _ in range(4)]
    _luma_depth, _chroma_depth, _order_bits = bits.number(), bits.number(), bits.number()
    # Each layer may state its buffers, reordering and latency. The last needs the most.
    states_every_layer = bits.take(1)
    layer_count = 1 + more_layers if states_every_layer else 1
    layers = [[bits.number() for _ in range(3)] for _ in range(layer_count)]
    return ParameterSet(set_id, chroma == _MONOCHROME, layers[-1][0])
