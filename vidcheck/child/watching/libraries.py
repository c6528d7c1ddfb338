"""Which calls of each decoding library are recorded, and what is noted of them."""

from __future__ import annotations

import functools
import inspect
import os
import sys
from typing import Any, Callable, Iterator

from ..dali_graphs import GraphNotes
from .calls import (
    describe_error,
    name_of,
    name_reader,
    new_reader_name,
    note,
    place_in_job,
    recorded,
    replace_method,
)
from .log import LOG
from .sources import describe_source
from .values import checksum, pictures_in, plain

_DECORD_METHODS = ("__getitem__", "next", "get_batch", "seek", "seek_accurate", "skip_frames")
_TORCHCODEC_METHODS = (
    *("__getitem__", "get_frame_at", "get_frames_at", "get_frames_in_range"),
    *("get_frame_played_at", "get_frames_played_at", "get_frames_played_in_range", "get_all_frames"),
)

_patched: set[object] = set()


def patch(name: str) -> None:
    """Patch a library that has just been imported. If that fails, only its calls go unrecorded."""
    if not LOG.is_on or name in _patched:
        return
    if not _patched:
        sys.addaudithook(_note_uncaught)
    _patched.add(name)
    try:
        _PATCHES[name](sys.modules[name])
    except Exception as error:
        note({"event": "unseen", "text": f"this build of {name} cannot be watched ({describe_error(error)})"})


def _note_uncaught(event: str, arguments: Any) -> None:
    if event == "sys.excepthook":
        chain = [arguments[2]]
        while (earlier := chain[-1].__cause__ or chain[-1].__context__) is not None and earlier not in chain:
            chain.append(earlier)
        note(
            {"event": "uncaught", "text": "\n".join(f"{type(one).__name__}: {one}" for one in chain)[-20000:]}
        )


def _opening(
    library: str, module: str, source: Any, options: dict[str, Any], device: str = "cpu"
) -> dict[str, Any]:
    video = {
        "library": library,
        "version": str(getattr(sys.modules[module], "__version__", "")) or None,
        "python": sys.executable,
        "device": device,
        "options": {key: plain(value) for key, value in options.items()},
        **describe_source(source),
    }
    return {"reader": new_reader_name(), "method": "open", "video": video}


def _bound(function: Any, arguments: Any, keywords: Any) -> dict[str, Any] | None:
    """Return the arguments that were given, by name, or None if the function would refuse them."""
    try:
        return dict(_signature_of(function).bind(*arguments, **keywords).arguments)
    except TypeError:
        return None


_signature_of = functools.lru_cache(maxsize=None)(inspect.signature)


def _watch_constructor(kind: type, describe: Callable[[dict[str, Any]], dict[str, Any]]) -> None:
    """Record the making of a reader. `describe` gets the arguments by name, and returns the event."""
    original = vars(kind)["__init__"]

    def before(arguments: Any, keywords: Any) -> Any:
        given = _bound(original, arguments, keywords)
        event = describe({key: given[key] for key in list(given)[1:]}) if given else None
        name_reader(arguments[0], event["reader"] if event else None)
        return event

    replace_method(
        kind, "__init__", recorded(original, before, lambda arguments, *_: {"value": len(arguments[0])})
    )


def _watch_method(kind: type, name: str, after: Callable[..., dict[str, Any]]) -> None:
    """Record the calls of a method. Keywords are noted as if they had been given by position."""
    original = getattr(kind, name)

    def before(arguments: Any, keywords: Any) -> Any:
        if not arguments or (reader := name_of(arguments[0])) is None:
            return None
        if keywords and inspect.isfunction(original):
            arguments = list((_bound(original, arguments, keywords) or {}).values())
        elif keywords:
            arguments = [*arguments, *(keywords[key] for key in sorted(keywords))]
        values = [] if name in ("read", "retrieve") else plain(arguments[1:])  # those take an array to fill
        return {"reader": reader, "method": name, "arguments": values}

    replace_method(kind, name, recorded(original, before, after))


def _frames_of(_arguments: Any, _keywords: Any, result: Any) -> dict[str, Any]:
    if result is None:
        return {}
    pictures = pictures_in(result)
    if pictures is None:
        return {"is_opaque": True}
    seconds = plain(getattr(result, "pts_seconds", []))
    return {
        "checksums": list(map(checksum, pictures)),
        "seconds": seconds if isinstance(seconds, list) else [seconds],
    }


def _note_use(kind: type, event: dict[str, Any]) -> None:
    """Write an event when the first object of a class is made."""
    original = vars(kind)["__init__"]
    pending = [event]

    @functools.wraps(original)
    def init(*arguments: Any, **keywords: Any) -> None:
        while pending:
            note(pending.pop())
        original(*arguments, **keywords)

    replace_method(kind, "__init__", init)


def _patch_decord(decord: Any) -> None:
    def describe(given: dict[str, Any]) -> dict[str, Any]:
        device = "gpu" if getattr(given.pop("ctx", None), "device_type", 1) == 2 else "cpu"
        return _opening("decord", "decord", given.pop("uri"), given, device)

    _watch_constructor(decord.VideoReader, describe)
    for name in _DECORD_METHODS:
        _watch_method(decord.VideoReader, name, _frames_of)
    _note_use(
        decord.VideoLoader, {"event": "unseen", "text": "decord's VideoLoader picks its frames natively"}
    )
    if hasattr(decord, "AudioReader"):
        _note_use(decord.AudioReader, {"event": "sound"})


def _patch_torchcodec(decoders: Any) -> None:
    def describe(given: dict[str, Any]) -> dict[str, Any]:
        device = "gpu" if str(given.pop("device", "cpu")).startswith("cuda") else "cpu"
        given.pop("dimension_order", None)
        return _opening("torchcodec", "torchcodec", given.pop("source"), given, device)

    _watch_constructor(decoders.VideoDecoder, describe)
    for name in filter(vars(decoders.VideoDecoder).__contains__, _TORCHCODEC_METHODS):
        _watch_method(decoders.VideoDecoder, name, _frames_of)
    if hasattr(decoders, "AudioDecoder"):
        _note_use(decoders.AudioDecoder, {"event": "sound"})


def _patch_opencv(cv2: Any) -> None:
    capture = cv2.VideoCapture
    is_opened, get = capture.isOpened, capture.get

    def before_opening(arguments: Any, keywords: Any) -> Any:
        source = arguments[1] if arguments[1:] else keywords.get("filename")
        event = None
        if source is not None and not isinstance(source, int):  # which is a camera
            extras = [*arguments[2:], *(keywords[key] for key in sorted(keywords) if key != "filename")]
            is_plain = all(extra in (cv2.CAP_ANY, cv2.CAP_FFMPEG, [], ()) for extra in extras)
            event = _opening("opencv", "cv2", source, {} if is_plain else {"params": object()})
        name_reader(arguments[0], event["reader"] if event else None)
        return event

    def after_opening(arguments: Any, *_: Any) -> dict[str, Any]:
        if not is_opened(arguments[0]):
            return {"has_failed": True, **place_in_job()}
        return {"value": int(get(arguments[0], cv2.CAP_PROP_FRAME_COUNT))}

    def after_reading(arguments: Any, keywords: Any, result: Any) -> dict[str, Any]:
        has_succeeded, picture = result if isinstance(result, tuple) else (result, None)
        return (
            _frames_of(arguments, keywords, picture)
            if has_succeeded
            else {"has_failed": True, **place_in_job()}
        )

    for name in ("__init__", "open"):
        replace_method(capture, name, recorded(getattr(capture, name), before_opening, after_opening))
    for name in ("read", "grab", "retrieve", "set"):
        _watch_method(capture, name, after_reading)
    _watch_method(capture, "release", lambda *_: {})


class _CompiledFunction:
    """Stands for a compiled function of a module, which is pickled by its name and is never a method."""

    def __init__(self, function: Callable[..., Any], module: str) -> None:
        functools.update_wrapper(self, function)
        self._function, self.__module__ = function, module

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        return self._function(*arguments, **keywords)

    def __reduce__(self) -> str:
        return self._function.__name__


def _patch_pyav(av: Any) -> None:
    opening: dict[int, str] = {}  # the reader's name by the id of the call's keywords, until it has an object

    def before_opening(arguments: Any, keywords: Any) -> Any:
        mode = arguments[1] if arguments[1:] else keywords.get("mode")
        source = arguments[0] if arguments else keywords.get("file")
        if mode == "w" or getattr(source, "mode", "r")[:1] == "w":
            return None
        event = _opening("pyav", "av", source, {})
        opening[id(keywords)] = event["reader"]
        return event

    def after_opening(_arguments: Any, keywords: Any, container: Any) -> dict[str, Any]:
        name = opening.pop(id(keywords))
        name_reader(container, name)
        return {"value": len(container.streams.video)}

    av.open = av.container.open = _CompiledFunction(recorded(av.open, before_opening, after_opening), "av")
    container = av.container.InputContainer
    _watch_method(container, "seek", lambda *_: {})
    for name in ("decode", "demux"):
        replace_method(container, name, _with_recorded_steps(getattr(container, name), name))

    def before_decoding(arguments: Any, _keywords: Any) -> Any:
        reader = name_of(getattr(arguments[0].stream, "container", None))
        return reader and {"reader": reader, "method": "decode"}

    decode = recorded(
        av.Packet.decode, before_decoding, lambda *call: _kind_of_frame(next(iter(call[2]), None))
    )
    replace_method(av.Packet, "decode", decode)


def _kind_of_frame(frame: Any) -> dict[str, Any]:
    return {
        "is_opaque": type(frame).__name__ == "VideoFrame",
        "is_sound": type(frame).__name__ == "AudioFrame",
    }


def _with_recorded_steps(original: Any, name: str) -> Callable[..., Iterator[Any]]:
    """Return a method whose generator records each of its steps as a call."""

    @functools.wraps(original)
    def method(container: Any, *arguments: Any, **keywords: Any) -> Iterator[Any]:
        steps, reader = original(container, *arguments, **keywords), name_of(container)
        event = reader and {"reader": reader, "method": name}
        step = recorded(lambda: next(steps, None), lambda *_: event, lambda *call: _kind_of_frame(call[2]))
        try:
            yield from iter(step, None)
        finally:
            steps.close()

    return method


def _patch_dali(dali: Any) -> None:
    notes, original = GraphNotes(), dali.Pipeline._build_graph

    @functools.wraps(original)
    def build_graph(pipeline: Any, *arguments: Any, **keywords: Any) -> Any:
        result = original(pipeline, *arguments, **keywords)
        try:
            if LOG.is_on and (readers := notes.readers_of(pipeline)):
                graph = {
                    "dali_version": str(dali.__version__),
                    "working_dir": os.getcwd(),
                    "readers": readers,
                }
                LOG.write({"event": "pipeline", "python": sys.executable, "graph": graph})
        except Exception as fault:
            LOG.end_for(fault)
        return result

    dali.Pipeline._build_graph = build_graph


_PATCHES = {
    "decord": _patch_decord,
    "torchcodec.decoders": _patch_torchcodec,
    "cv2": _patch_opencv,
    "av": _patch_pyav,
    "nvidia.dali": _patch_dali,
}
