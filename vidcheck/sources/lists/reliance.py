"""What a row relies on in its videos, going by the names and values of its fields at any depth."""

import functools
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from vidcheck.sources.folders import is_video_name
from vidcheck.sources.lists.rows import Stated, key_of
from vidcheck.sources.storage.urls import name_of

_TIMED_ENDINGS = (
    *(".srt", ".vtt", ".ass", ".ssa", ".sub", ".sbv", ".ttml", ".lrc", ".textgrid"),
    *(".wav", ".flac", ".mp3", ".m4a", ".aac", ".ogg", ".opus", ".mka"),
)
_PLACE_WORD = re.compile(
    r"width|height|resolution|crop|b?box(es)?|keypoints|polygons?|[wh]|[xy]([012]|min|max)?"
)
# A name with a word of each kind gives frames by their indices, as `start_frame` does.
_FRAME_WORDS = frozenset({"frame", "frames"})
_INDEX_WORDS = frozenset({"start", "end", "first", "last", "index", "indices", "idx", "id", "ids"})
_COUNT_WORDS = frozenset({"num", "n", "nb", "count", "total"})


def reliance_of(fields: Mapping[str, Any]) -> Stated | None:
    """Return what a row with these fields relies on, or None if that is nothing."""
    has_place = uses_sound = numbers_frames = names_timed_file = False
    for name, value in _fields_in(fields):
        words = _words_of(name)
        is_pair = isinstance(value, list) or (isinstance(value, str) and "x" in value)
        has_place |= gives_place([name]) or ("size" in words and is_pair)
        numbers_frames |= bool(words & _FRAME_WORDS and words & _INDEX_WORDS)
        for text in (
            str(one) for one in (value if isinstance(value, list) else [value]) if isinstance(one, str | int)
        ):
            names_timed_file |= is_timed_file(text)
            if "audio" in words or "audios" in words or "sound" in words:  # as in `use_audio_in_video`
                uses_sound |= text.lower() in ("true", "1", "yes") or is_video_name(text)
    if not (has_place or uses_sound or numbers_frames or names_timed_file):
        return None
    return Stated(
        has_place=has_place,
        uses_sound=uses_sound,
        numbers_frames=numbers_frames,
        names_timed_file=names_timed_file,
    )


def gives_place(names: Iterable[str]) -> bool:
    """Return whether a field with one of these names holds a size, a box or a point in the picture."""
    return any(map(_is_of_place, names))


def counts_frames(names: Iterable[str]) -> bool:
    """Return whether a field with one of these names holds a frame's index, or a number of frames."""
    return any(
        words & _FRAME_WORDS and words & (_INDEX_WORDS | _COUNT_WORDS) for words in map(_words_of, names)
    )


def is_timed_file(address: str) -> bool:
    """Return whether a file's name says that it holds sound or subtitles."""
    return name_of(address).lower().endswith(_TIMED_ENDINGS)


@functools.lru_cache(maxsize=4096)
def _words_of(name: str) -> frozenset[str]:
    return frozenset(key_of(name).split("_"))


@functools.lru_cache(maxsize=4096)
def _is_of_place(name: str) -> bool:
    words = _words_of(name)
    return "resized" not in words and any(map(_PLACE_WORD.fullmatch, words))  # which is for a model's input


def _fields_in(top: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    pending: list[Any] = [top]
    while pending:
        holder = pending.pop()
        if isinstance(holder, Mapping):
            yield from ((str(name), value) for name, value in holder.items())
        pending += [
            one
            for one in (holder.values() if isinstance(holder, Mapping) else holder)
            if isinstance(one, dict | list)
        ]
