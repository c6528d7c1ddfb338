"""How a run checks its items, and the loaders that it found on the machine."""

import ast
import json
import math
import re
from collections.abc import Iterable, Mapping
from typing import Any, Literal

import msgspec

from vidcheck.errors import UsageError
from vidcheck.options import DEFAULT_SEQUENCE_LENGTH, DEFAULT_TIMEOUT_SECONDS, LEROBOT_TOLERANCE_SECONDS
from vidcheck.results.target import Target, parse_target

Device = Literal["auto", "cpu", "gpu"]
Kind = Literal["video", "frame-folder"]  # of an item
Extent = Literal["in-order", "watched"]
EXTENT_MEANINGS = {"in-order": "reading in order", "watched": "the reads that the job made"}


class Settings(msgspec.Struct, frozen=True, kw_only=True):
    """The choices that can change a record."""

    loaders: tuple[str, ...] = ()
    device: Device = "auto"
    loader_options: dict[str, Any] = {}
    sequence_length: int = DEFAULT_SEQUENCE_LENGTH
    has_own_sequence_length: bool = False  # the user gave it, so a shorter video is of no use to them
    stride: int = 1
    forecast_dali: str | None = None
    quick: bool = False
    timeout_seconds: float = DEFAULT_TIMEOUT_SECONDS
    min_psnr_db: float | None = None
    frame_folders: bool = False  # how format 1 stores the kind
    reads: int = 1
    tolerance_seconds: float = LEROBOT_TOLERANCE_SECONDS
    has_own_tolerance: bool = False  # the user gave it, so it also holds the times that a loader tells
    seeks: bool = True  # or else each video is only read in order
    is_watched: bool = False  # only the reads that a job made are judged
    require: tuple[str, ...] = ()  # what every video must have; see `parse_target`

    @property
    def target(self) -> Target:
        return parse_target(self.require)

    @property
    def requires_sound(self) -> bool:
        return self.target.sound

    @property
    def extent(self) -> Extent | None:
        """Which reads a result holds for, unless that is all of them."""
        if self.is_watched:
            return "watched"
        return None if self.seeks else "in-order"

    @property
    def takes_short_videos(self) -> bool:
        """Whether the reader spreads a clip over any video, repeating frames where that has too few."""
        return bool(self.loader_options.get("uniform_sample"))

    @property
    def kind(self) -> Kind:
        return "frame-folder" if self.frame_folders else "video"

    def __post_init__(self) -> None:
        if self.device not in ("auto", "cpu", "gpu"):
            raise UsageError(f"the device must be auto, cpu or gpu, not {self.device!r}")
        for name, value in (
            ("sequence length", self.sequence_length),
            ("stride", self.stride),
            ("number of reads", self.reads),
            ("timeout", self.timeout_seconds),
            ("tolerance", self.tolerance_seconds),
            ("lowest PSNR", self.min_psnr_db),
        ):
            if value is not None and not 0 < value < math.inf:
                raise UsageError(f"the {name} must be a number above 0, not {value}")
        if self.forecast_dali is not None and not re.fullmatch(r"\d+\.\d+(\.\w+)*", self.forecast_dali):
            raise UsageError(f"{self.forecast_dali!r} is not a DALI version such as 1.35 or 2.0.0")
        if self.reads > 1 and not self.frame_folders:
            raise UsageError("--reads goes with --frame-folders")
        if any(self.target) and self.frame_folders:
            raise UsageError("--require does not go with --frame-folders, since it is about video files")


def settings_of(
    *,
    loaders: str | Iterable[str] | None = None,
    loader_options: Mapping[str, object] | None = None,
    sequence_length: int | None = None,
    timeout: float = DEFAULT_TIMEOUT_SECONDS,
    min_psnr: float | None = None,
    tolerance: float | None = None,
    require: str | Iterable[str] | None = None,
    **others: Any,
) -> Settings:
    """Return the settings for these options, which have the names and types of the Python API."""
    specs, options = (
        (loaders,) if isinstance(loaders, str) else tuple(loaders or ()),
        dict(loader_options or {}),
    )
    if not any(":" in spec for spec in specs):  # an adapter of the user's may take any option
        others["device"] = _take_device(options, others.get("device", "auto"))
    return Settings(
        loaders=specs,
        loader_options=options,
        sequence_length=DEFAULT_SEQUENCE_LENGTH if sequence_length is None else sequence_length,
        has_own_sequence_length=sequence_length is not None,
        timeout_seconds=float(timeout),
        min_psnr_db=None if min_psnr is None else float(min_psnr),
        tolerance_seconds=LEROBOT_TOLERANCE_SECONDS if tolerance is None else float(tolerance),
        has_own_tolerance=tolerance is not None,
        require=(require,) if isinstance(require, str) else tuple(sorted(set(require or ()))),
        **others,
    )


def _take_device(options: dict[str, Any], device: str) -> str:
    """Remove what says where to decode from options that were pasted from a call, and return the device."""
    if re.fullmatch(r"(decord\.)?cpu\(\w*\)", str(options.get("ctx"))):
        del options["ctx"]  # decord runs nowhere else
    if match := re.fullmatch(
        r"(?:torch\.device\(.)?(cpu|cuda|gpu|mixed)(:\d+)?(.\))?", str(options.get("device"))
    ):
        pasted = "cpu" if match[1] == "cpu" else "gpu"
        del options["device"]
        return pasted if device == "auto" else device
    return device


class LoaderInfo(msgspec.Struct, frozen=True, kw_only=True):
    """A loader as it was found on this machine."""

    id: str
    name: str
    version: str | None = None
    device: str | None = None
    python: str | None = None  # set if it ran in the active environment, since vidcheck's own lacks it
    source_digest: str | None = None
    lacks_h264: bool = False
    unavailable: str | None = None
    gpu: str | None = None  # its name, as the driver gives it
    tells_times: bool = False  # it samples frames itself, and says when each is shown
    backend: str | None = None  # the library through which it decodes, with its release


class Forecast(msgspec.Struct, frozen=True):
    """A release of `fn.readers.video` that is predicted, not run."""

    loader_id: str
    version: str


class Environment(msgspec.Struct, frozen=True, kw_only=True):
    """What a run found on its machine."""

    vidcheck_version: str
    pyav_version: str
    loaders: tuple[LoaderInfo, ...] = ()
    forecasts: tuple[Forecast, ...] = ()
    judging_digest: str | None = None  # of the code that judges


def parse_loader_options(texts: Iterable[str]) -> dict[str, Any]:
    """Parse each KEY=VALUE. A value that reads as a number, a list, True, False or None becomes one."""
    options, malformed = {}, []
    for text in (one for pasted in texts for one in _split_arguments(pasted)):
        key, has_value, value = text.partition("=")
        if not has_value or not key.isidentifier():
            malformed.append(repr(text))
            continue
        try:
            literal = ast.literal_eval(value.capitalize() if value in ("true", "false") else value)
            options[key] = json.loads(json.dumps(literal))
        except (ValueError, SyntaxError, TypeError):
            options[key] = value
    if malformed:
        raise UsageError(f"an option or an argument is written KEY=VALUE, not {' or '.join(malformed)}")
    return options


def _split_arguments(text: str) -> list[str]:
    """Return each KEY=VALUE of a text that was pasted from a call, such as `step=4, seed=1,`."""
    try:
        call = ast.parse(f"call({text})", mode="eval").body
    except (SyntaxError, ValueError):
        return [text]
    if "," not in text or not isinstance(call, ast.Call) or call.args or not call.keywords:
        return [text]
    return [ast.unparse(keyword) for keyword in call.keywords]
