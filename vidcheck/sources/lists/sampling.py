"""How a row has its videos sampled for a video-language model, where a list names its fields."""

import functools
from collections.abc import Mapping
from typing import Any, NamedTuple

from msgspec.structs import replace

from vidcheck.results.records import Sampling
from vidcheck.sources.addresses import Address
from vidcheck.sources.lists.rows import Row, key_of
from vidcheck.sources.lists.stated import CONVERSATION_KEYS, number_in, states_rate

_PART_KEYS = frozenset({"num_frames", *Sampling.__struct_fields__})


class _SamplingKeys(NamedTuple):
    fps: str | None
    nframes: str | None
    is_conversation: bool


def is_sampled_part(fields: Mapping[str, Any]) -> bool:
    """Return whether an object within a row is a part of a message that says how to sample its video.

    Elsewhere such numbers describe the video, as in `"video": {"path": "a.mp4", "fps": 30}`.
    """
    return not _PART_KEYS.isdisjoint(fields) and ("type" in fields or "video" in fields)


def with_part_sampling(row: Row, paths: list[Address], part: Mapping[str, Any]) -> Row:
    """Return the row with the sampling that one part of a message gives for the videos in that part."""
    sampling = _sampling_of(part.get("fps"), part.get("nframes") or part.get("num_frames"))
    sampling = replace(
        sampling,
        min_frames=_count_in(part.get("min_frames")),
        max_frames=_count_in(part.get("max_frames")),
        video_start=number_in(part.get("video_start"), "seconds") or None,
        video_end=number_in(part.get("video_end"), "seconds") or None,
    )
    if sampling == Sampling():
        return row
    return row._replace(samplings=(*row.samplings, *((path, sampling) for path in paths)))


def with_row_sampling(row: Row, fields: Mapping[str, Any]) -> Row:
    """Return the row with the sampling of its top-level fields, for each video that has none of its own.

    A conversation that gives none has its videos sampled by the loader's default.
    """
    keys = _sampling_keys(tuple(fields))
    if not any(keys):
        return row
    sampling = _sampling_of(keys.fps and fields[keys.fps], keys.nframes and fields[keys.nframes])
    if sampling == Sampling() and not keys.is_conversation:
        return row
    settled = {path for path, _ in row.samplings}
    others = ((path, sampling) for path in row.paths if path not in settled)
    return row._replace(samplings=(*row.samplings, *others))


@functools.lru_cache(maxsize=1024)
def _sampling_keys(names: tuple[str, ...]) -> _SamplingKeys:
    by_key = {key_of(name): name for name in names}
    fps = None if states_rate(names) else by_key.get("fps")
    return _SamplingKeys(fps, by_key.get("nframes"), not CONVERSATION_KEYS.isdisjoint(by_key))


def _sampling_of(fps: Any, nframes: Any) -> Sampling:
    return Sampling(number_in(fps, "fps") or None, _count_in(nframes))


def _count_in(value: Any) -> int | None:
    return int(number_in(value, "frames") or 0) or None
