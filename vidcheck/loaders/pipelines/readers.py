"""Choose the reader of a pipeline, and sort its arguments by what a check does with them."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from vidcheck.errors import UsageError
from vidcheck.loaders import arguments
from vidcheck.loaders.pipelines.graph import Graph, Reader
from vidcheck.loaders.registry import LOADERS
from vidcheck.sources.expectations import FRAMES, SECONDS
from vidcheck.system.wording import count_of

VIDEO_ARGUMENTS = ("filenames", "file_root", "file_list")

_NOT_FOR_LOADER = {
    *arguments.DALI_IGNORED,
    *arguments.DALI_FRAME_CHOICES,
    *arguments.DALI_LIST_UNITS,
    "image_type",
}
_NOT_FOR_LOADER -= {"uniform_sample"}  # which says that no video is too short


def chosen_readers(graph: Graph, choice: str | None) -> list[Reader]:
    """Return the readers to check, which differ at most in their videos. Raises UsageError.

    `choice` is a reader's name, or its number among those that differ.
    """
    if not graph.readers:
        raise UsageError("its outputs come from no video reader or decoder")
    by_way: dict[str, list[Reader]] = {}
    for reader in graph.readers:
        by_way.setdefault(f"{described(reader)} {list_format_of(reader)}", []).append(reader)
    alike = list(by_way.values())
    listing = "; ".join(_entry(number, readers) for number, readers in enumerate(alike, 1))
    if choice is not None:
        named = [[reader for reader in readers if reader.name == choice] for readers in alike]
        numbered = [readers for number, readers in enumerate(alike, 1) if str(number) == choice]
        alike = list(filter(None, named)) or numbered
    if not alike:
        raise UsageError(f"it has no reader {choice}; it has {listing}")
    if len(alike) > 1:
        raise UsageError(f"its readers differ, so choose one by name or number with --reader: {listing}")
    for reader in alike[0]:
        _refuse_if_unbuildable(reader)
    return alike[0]


def _entry(number: int, readers: Sequence[Reader]) -> str:
    names = " and ".join(dict.fromkeys(reader.name for reader in readers if reader.name))
    unit = {FRAMES: ", and a list in frames", SECONDS: ", and a list in seconds"}.get(
        list_format_of(readers[0]) or "", ""
    )
    return f"({number}) {names + ', ' if names else ''}{described(readers[0])}{unit}"


def _refuse_if_unbuildable(reader: Reader) -> None:
    """Raise UsageError for what DALI itself would refuse, had the pipeline been built."""
    if reader.device.replace("mixed", "gpu") not in LOADERS["video"][loader_of(reader)].devices:
        raise UsageError(f'DALI has no {reader.operator} with device="{reader.device}"')
    if reader.opens_files and "sequence_length" not in reader.arguments:
        raise UsageError(f"its {reader.operator} lacks sequence_length")
    if len(given := [key for key in VIDEO_ARGUMENTS if reader.arguments.get(key)]) > 1:
        raise UsageError(f"its {reader.operator} has {' and '.join(given)}, and DALI takes only one")
    files, labels = (len(reader.arguments.get(key) or ()) for key in ("filenames", "labels"))
    if files and labels and files != labels:
        raise UsageError(
            f"its {reader.operator} has {count_of(files, 'filename')} and {count_of(labels, 'label')}"
        )
    if reader.arguments.get("file_list_format", "frames") not in ("frames", "timestamps"):
        raise UsageError('its file_list_format is neither "frames" nor "timestamps"')


def loader_of(reader: Reader) -> str:
    operator = reader.operator.removesuffix("_resize")
    return next(name for name, loader in LOADERS["video"].items() if loader.operator == operator)


def device_of(reader: Reader) -> str:
    return "cpu" if reader.device == "cpu" else "gpu"


def list_format_of(reader: Reader) -> str | None:
    """Return the unit of the ranges in the reader's `file_list`, or None if it has no list."""
    return (list_format_in(reader.arguments) or SECONDS) if reader.arguments.get("file_list") else None


def list_format_in(given: Mapping[str, Any]) -> str | None:
    """Return the unit of a list's ranges, if one of these arguments of DALI's states it."""
    for key in arguments.DALI_LIST_UNITS:
        if key in given:
            return FRAMES if given[key] in (True, "frames") else SECONDS
    return None


def decoding_arguments(reader: Reader) -> dict[str, Any]:
    """Return the arguments that the check repeats, with those that shape a clip first."""
    given = {"sequence_length": None, "stride": 1} | dict(sorted(reader.arguments.items()))
    if not reader.opens_files:
        given.pop("pad_mode", None)  # it concerns frames past the end, which are not asked for
        given.pop("fill_value", None)
    return {key: value for key, value in given.items() if key not in _NOT_FOR_LOADER and value is not None}


def described(reader: Reader) -> str:
    given = ", ".join(f"{key}={value}" for key, value in decoding_arguments(reader).items())
    return f"{reader.operator} on the {device_of(reader).upper()}, with {given}"


def remarks_on(reader: Reader) -> Iterator[str]:
    """Yield what the check leaves out of this reader's work."""
    given = reader.arguments
    unnamed = {"uniform_sample", *VIDEO_ARGUMENTS, *arguments.DALI_RESIZING}
    if ignored := sorted((given.keys() & arguments.DALI_IGNORED) - unnamed):
        yield f"Ignored, since decoding does not depend on them: {', '.join(ignored)}."
    if reader.operator == "fn.readers.video_resize":
        yield "fn.readers.video_resize is checked without its resize, as fn.readers.video."
    if fed := sorted(set(reader.fed_arguments) - arguments.DALI_IGNORED):
        yield f"Not taken, since other operators give them, so their defaults are checked: {', '.join(fed)}."
    if choices := [key for key in (*arguments.DALI_FRAME_CHOICES, "uniform_sample") if given.get(key)]:
        yield f"Not checked: the frames that {', '.join(choices)} picks. vidcheck asks for clips of its own."
    if given.get("image_type", "RGB") != "RGB":
        yield f"The reader gives {given['image_type']}, and is checked in RGB."
    yield "The operators after the reader are not run, and their output is not compared."
