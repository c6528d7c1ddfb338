"""What every video of a corpus must be. `check --require` tests it, and `encode` brings it about."""

import re
from collections.abc import Iterable, Iterator
from fractions import Fraction
from typing import Literal, NamedTuple

from vidcheck.errors import UsageError

Fit = Literal["crop", "pad"]

_KNOWN = "sound, sdr, square-pixels, fps=N, short-side=N, size=WxH, keyframe-interval=N or codec=NAME"
_CODEC_ALIASES = {"h.264": "h264", "avc": "h264", "h265": "hevc", "h.265": "hevc"}
_RATE_TOLERANCE = Fraction(1, 2000)  # half of what parts 29.97 from 30
_MAX_RATE = 1000
_NTSC = Fraction(1000, 1001)


class Target(NamedTuple):
    sound: bool = False  # it decodes, and is whole and in step
    fps: Fraction | None = None
    short_side: int | None = None  # at least, in pixels
    size: tuple[int, int] | None = None  # width and height, upright
    keyframe_interval: int | None = None  # at most, in frames
    codec: str | None = None
    sdr: bool = False
    square_pixels: bool = False

    @property
    def short_side_to_encode(self) -> int | None:
        """The even short side at which `encode` meets this, or None if a whole size or none is asked for."""
        if self.size or not self.short_side:
            return None
        return self.short_side + self.short_side % 2

    def misses_rate(self, rate: Fraction | float) -> bool:
        """Return whether this asks for a frame rate, and for another than the given one."""
        return self.fps is not None and abs(Fraction(rate) / self.fps - 1) > _RATE_TOLERANCE

    def as_requirements(self) -> Iterator[str]:
        """Yield the values of `--require` that ask for this."""
        for field, value in self._asdict().items():
            name = field.replace("_", "-")
            if value is True:
                yield name
            elif value:
                yield f"{name}={'{}x{}'.format(*value) if field == 'size' else value}"

    def encode_flags(self) -> Iterator[str]:
        """Yield the flags with which `encode` meets this. Its every copy is SDR, and has square pixels."""
        size = self.size and "{}x{}".format(*self.size)
        for flag, value in (
            ("--fps", self.fps),
            ("--short-side", self.short_side_to_encode),
            ("--size", size),
            ("--keyframe-interval", self.keyframe_interval),
            ("--codec", self.codec),
        ):
            if value:
                yield from (flag, str(value))


def parse_target(texts: Iterable[str]) -> Target:
    """Return what the values of `--require` ask for. Raises UsageError."""
    given: dict[str, str] = {}
    for text in texts:
        name, has_value, value = (part.strip() for part in text.lower().partition("="))
        field = name.replace("-", "_")
        if field not in Target._fields or bool(has_value) == (Target._field_defaults[field] is False):
            raise UsageError(f"--require takes {_KNOWN}, not {text!r}")
        if given.setdefault(field, value) != value:
            raise UsageError(f"--require has two values for {name}: {given[field]} and {value}")

    def count(field: str) -> int | None:
        if field in given and not re.fullmatch(r"[1-9]\d{0,8}", given[field], re.ASCII):
            raise UsageError(
                f"{field.replace('_', '-')} must be a whole number above 0, not {given[field]!r}"
            )
        return int(given[field]) if field in given else None

    if "codec" in given and not re.fullmatch(r"[\w.]+", given["codec"]):
        raise UsageError(f"a codec has a name such as h264, not {given['codec']!r}")
    return Target(
        sound="sound" in given,
        fps=parse_rate(given["fps"]) if "fps" in given else None,
        short_side=count("short_side"),
        size=parse_size(given["size"]) if "size" in given else None,
        keyframe_interval=count("keyframe_interval"),
        codec=_CODEC_ALIASES.get(given["codec"], given["codec"]) if "codec" in given else None,
        sdr="sdr" in given,
        square_pixels="square_pixels" in given,
    )


def parse_rate(text: str) -> Fraction:
    """Return the rate that `25`, `30000/1001` or `29.97` stands for. Raises UsageError."""
    is_number = re.fullmatch(r"\d{1,9}(\.\d{1,20}|/[1-9]\d{0,8})?", text.strip(), re.ASCII)
    rate = Fraction(text).limit_denominator(1001) if is_number else 0
    if not 0 < rate <= _MAX_RATE:
        raise UsageError(
            f"a frame rate is a number from above 0 to {_MAX_RATE}, such as 25 or 29.97, not {text!r}"
        )
    ntsc = round(rate) * _NTSC
    return (
        ntsc
        if "." in text and rate != round(rate) and abs(rate - ntsc) < Fraction(1, 200)
        else Fraction(rate)
    )


def parse_size(text: str) -> tuple[int, int]:
    """Return the width and the height in `340x256`. Raises UsageError."""
    sides = re.fullmatch(
        r"([1-9]\d{0,4})[x\N{MULTIPLICATION SIGN}]([1-9]\d{0,4})", text.strip().lower(), re.ASCII
    )
    if sides is None:
        raise UsageError(f"a size is written WIDTHxHEIGHT, such as 340x256, not {text!r}")
    return int(sides[1]), int(sides[2])
