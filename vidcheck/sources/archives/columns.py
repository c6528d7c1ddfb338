"""Where in a Parquet file's columns the videos are. A cell may nest them in lists, structs and maps."""

import json
import re
from collections.abc import Callable, Collection, Iterator
from typing import Any

from vidcheck.errors import UsageError
from vidcheck.sources.folders import is_video_name
from vidcheck.sources.storage.connections import require_library
from vidcheck.sources.storage.urls import is_url, without_file_scheme

# A column and the fields of structs below it, down to bytes or to `{bytes, path}`.
Leaf = tuple[str, ...]

_BATCH_BYTES = 4 << 20
_OTHER_MEDIA_CELLS = 16  # so many pictures or sounds, and no video, settle what a column holds
_VIDEO_COLUMN = re.compile(r"(.*[_.\s-])?(videos?|mp4|webm|clips?)([_\s-](bytes|data))?", re.IGNORECASE)
_DOWNLOAD_COLUMN = re.compile(r"(.*[_.\s-])?(content|data|bytes|blob|file|media|payload)", re.IGNORECASE)
VIDEO_START = re.compile(
    rb"....(ftyp(?!M4A|avif|hei|mif)|moov|mdat|wide)"  # MP4 and QuickTime, but not their audio and pictures
    rb"|\x1aE\xdf\xa3|RIFF....AVI |FLV\x01"  # Matroska, AVI and FLV
    rb"|\0\0\x01\xba|(G.{187}){2}G",  # MPEG's program and transport streams
    re.DOTALL,
)
_OTHER_MEDIA_START = re.compile(
    rb"\x89PNG|\xff\xd8\xff|GIF8|RIFF|fLaC|ID3|OggS|\x93NUMPY|PK\x03\x04|....ftyp", re.DOTALL
)
_FAILED_DOWNLOAD = re.compile(
    rb"\s*(\Z|<|version https://git-lfs|.{0,80}(error|denied|forbidden|not found))", re.IGNORECASE
)


def video_leaves(file: Any) -> list[Leaf]:
    """Return the places that hold videos, by their stated type, their name or what any cell holds."""
    schema = file.schema_arrow
    features = _stated_features(schema)
    videos: list[Leaf] = []
    failed_downloads: list[Leaf] = []
    for column in schema:
        for leaf in _leaves((column.name,), column.type):
            stated_type = _stated_type(features, leaf)
            if stated_type not in (None, "Value", "Video"):
                continue
            is_below_name = any(map(_VIDEO_COLUMN.fullmatch, leaf))
            is_download = bool(_DOWNLOAD_COLUMN.fullmatch(leaf[-1]))
            has_name = bool(_VIDEO_COLUMN.fullmatch(leaf[-1])) or (is_below_name and is_download)
            is_named = stated_type == "Video" or has_name
            content = _content_of(file, leaf, is_named)
            if content == "videos" or (content == "nulls" and is_named):
                videos.append(leaf)
            elif content == "failures" and (is_below_name or is_download):
                (videos if is_below_name else failed_downloads).append(leaf)
    return videos or failed_downloads


def columns_of(leaves: Collection[Leaf]) -> list[str]:
    return list(dict.fromkeys(leaf[0] for leaf in leaves))


def with_videos_changed(
    name: str, at: Leaf, value: Any, leaves: Collection[Leaf], change: Callable[[str, Leaf, Any], Any]
) -> Any:
    """Return a cell with each video, and each null in place of videos, put through `change`."""
    if not any(leaf[: len(at)] == at for leaf in leaves):
        return value
    if isinstance(value, list):
        return [
            with_videos_changed(f"{name}[{index}]", at, inner, leaves, change)
            for index, inner in enumerate(value)
        ]
    if isinstance(value, tuple):  # a map's key and value
        return value[0], with_videos_changed(name, at, value[1], leaves, change)
    if isinstance(value, dict) and at not in leaves:
        return {
            key: with_videos_changed(f"{name}.{key}", (*at, key), inner, leaves, change)
            for key, inner in value.items()
        }
    return change(name, at, value)


def parts(column: str, cell: Any, leaves: Collection[Leaf]) -> list[tuple[str, Leaf, Any]]:
    """Return the name, the place and the value of each video in a cell."""
    found: list[tuple[str, Leaf, Any]] = []
    with_videos_changed(column, (column,), cell, leaves, lambda *part: found.append(part))
    return found


def bytes_and_path(value: Any) -> tuple[bytes | None, str | None]:
    data, path = (value["bytes"], value.get("path")) if isinstance(value, dict) else (value, None)
    return data, path if isinstance(path, str) and path else None


def is_null(value: Any) -> bool:
    return bytes_and_path(value) == (None, None)


def is_mostly_null(file: Any, at: Leaf, leaves: Collection[Leaf]) -> bool:
    """Return whether at least half the cells at this place are null, as of a camera that few rows have."""
    below = [leaf for leaf in leaves if leaf[: len(at)] == at]
    # pyarrow keeps one batch size for each file, and a pass over single rows is under way.
    nulls = [is_null(value) for value in _values(file, below[0], max_rows=1)]
    return 2 * sum(nulls) >= len(nulls)


def why_unreachable(path: str) -> str | None:
    """Return why vidcheck cannot fetch what a cell's path names, if it cannot."""
    if is_url(path := without_file_scheme(path)):
        try:
            require_library(path)
        except UsageError as error:
            return str(error)
    return None


def _leaves(at: Leaf, kind: Any) -> Iterator[Leaf]:
    from pyarrow import types

    if types.is_struct(kind):
        if any(field.name == "bytes" and _is_bytes(field.type) for field in kind):
            yield at
        else:
            for field in kind:
                yield from _leaves((*at, field.name), field.type)
    elif types.is_map(kind):
        yield from _leaves(at, kind.item_type)
    elif hasattr(kind, "value_type"):  # a list of any kind, or a dictionary
        yield from _leaves(at, kind.value_type)
    elif _is_bytes(kind):
        yield at


def _is_bytes(kind: Any) -> bool:
    return str(kind) in ("binary", "large_binary", "binary_view")


def _stated_features(schema: Any) -> Any:
    stated = json.loads((schema.metadata or {}).get(b"huggingface", "{}"))
    for key in ("info", "features"):
        stated = stated.get(key) if isinstance(stated, dict) else None
    return stated


def _stated_type(feature: Any, names: Leaf) -> str | None:
    """Return the type, such as `Video`, that Hugging Face's features give to the place with these names."""
    if isinstance(feature, list) and feature:
        return _stated_type(feature[0], names)
    if not isinstance(feature, dict):
        return None
    if isinstance(kind := feature.get("_type"), str):
        return _stated_type(feature["feature"], names) if "feature" in feature else kind
    return _stated_type(feature.get(names[0]), names[1:]) if names else None


def _content_of(file: Any, leaf: Leaf, is_named: bool) -> str:
    """Return "videos", "nulls", "failures" (of downloads) or "other". It may read every cell."""
    content, other_media = "nulls", 0
    for data, path in map(bytes_and_path, _values(file, leaf)):
        has_video_path = is_video_name(path or "")
        if data is None:
            # Cells that only name files make it a list. But a list is refused whole for one such path.
            if path and (is_named or has_video_path) and ("\0" in path or why_unreachable(path)):
                return "videos"
            if path:
                content = "other"
        elif is_named or has_video_path or VIDEO_START.match(data):
            return "videos"
        elif not _FAILED_DOWNLOAD.match(data):
            content = "other"
            if _OTHER_MEDIA_START.match(data):
                other_media += 1
            if other_media == _OTHER_MEDIA_CELLS:
                break
        elif content == "nulls":
            content = "failures"
    return content


def _values(file: Any, leaf: Leaf, max_rows: int = 1024) -> Iterator[Any]:
    """Yield every value at one place, with only a few megabytes of them in memory."""
    for group in range(file.num_row_groups):
        facts = file.metadata.row_group(group)
        rows_at_a_time = max(1, _BATCH_BYTES * facts.num_rows // max(1, facts.total_byte_size))
        for batch in file.iter_batches(min(rows_at_a_time, max_rows), [group], [leaf[0]], use_threads=False):
            for cell in batch.column(0).to_pylist():
                yield from (value for _, _, value in parts(leaf[0], cell, [leaf]))
