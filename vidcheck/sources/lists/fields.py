"""Which fields of a row are its videos. CSV, JSON and Parquet all ask here, so that they cannot differ."""

import ast
import contextlib
import functools
import json
import os
import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any, Literal, NamedTuple

from vidcheck.sources.addresses import TAR_ENDINGS, Address
from vidcheck.sources.folders import is_video_name
from vidcheck.sources.lists.kinetics import KineticsNames, is_kinetics
from vidcheck.sources.lists.ranges import COLUMNS, NESTED_KEYS, range_keys, with_range
from vidcheck.sources.lists.rows import ListFormat, Row, is_other_media, is_path_key, key_of
from vidcheck.sources.lists.sampling import is_sampled_part, with_part_sampling, with_row_sampling
from vidcheck.sources.lists.stated import with_stated
from vidcheck.sources.storage.urls import is_url, name_of, without_file_scheme

_is_path_key = functools.lru_cache(maxsize=1024)(is_path_key)
_range_keys = functools.lru_cache(maxsize=1024)(range_keys)
_is_kinetics = functools.lru_cache(maxsize=1024)(is_kinetics)
_FURTHER_VIDEO = re.compile(r"video[ _-]?\d+|.+[ _-]video", re.IGNORECASE)
_PACKED_STARTS = ("['", '["', "[{", "{'", '{"')

# What a value is: the whole row, surely a path, a path if it has a video's ending, or a field under an
# unknown key, at the top or deeper.
_Role = Literal["row", "path", "maybe", "other", "deep"]


class _Text(NamedTuple):
    """A string or a null, at any depth of a row."""

    key: str
    is_path: bool
    text: str | None
    is_nested: bool


class _Videos(NamedTuple):
    """The texts of a row that are its videos, and why any other that seems to be one was not taken."""

    addresses: dict[_Text, Address]
    unread: str | None = None


class NamedFields(ListFormat):
    """A list that gives each row as names with values."""

    def row_of(self, number: int, raw: Any, fields: dict[str, Any], has_numbers: bool = True) -> Row:
        """Return the row with these fields. Raises UsageError, naming the line."""
        fields = _unpacked(fields)
        texts = _texts(fields)
        if any(one.is_path and one.text and not _can_be_file_name(one.text) for one in texts):
            raise self.text.error(number, "a path holds a character that no file name can")
        videos, unread = self._videos_in(texts)
        paths = tuple(videos.values())
        if not paths and not unread and _is_kinetics(tuple(fields)):
            paths = (self._kinetics.address_of(number, fields),)
        has_images = any(
            one.is_path and key_of(one.key).startswith("video") and is_other_media(one.text or "")
            for one in texts
        )
        row = Row(number, raw, paths, has_frame_images=has_images, unread=unread)
        if not self.syntax.reads_numbers:
            return row
        row = self._with_ranges_and_samplings(row, fields, videos)
        return with_stated(with_row_sampling(row, fields), fields) if has_numbers else row

    def replaced(self, fields: dict[str, Any], replacements: Mapping[Address, Address]) -> Any:
        """Return the fields with other files in place of their videos, or None if no field holds a path."""
        old = _unpacked(fields)
        videos = self._videos_in(_texts(old)).addresses

        def new_text(one: _Text) -> str | None:
            if one.text and one in videos and videos[one] in replacements:
                return self.resolver.written_like(one.text, replacements[videos[one]])
            return one.text

        if not videos:
            return None
        changed = {name: value for name, value in _mapped(old, new_text).items() if value != old[name]}
        return fields | {name: _packed_like(fields[name], value) for name, value in changed.items()}

    @functools.cached_property
    def _kinetics(self) -> KineticsNames:
        return KineticsNames(self.text, self.resolver)

    def _videos_in(self, texts: list[_Text]) -> _Videos:
        """Return the videos under the known keys, and then those that other fields name."""
        paths = [(one, one.text) for one in texts if one.is_path and one.text]
        # Beside a field with a path, one called `video` may hold only an ID.
        known = [(one, text) for one, text in paths if is_video_name(text)]
        known = known or [(one, text) for one, text in paths if not is_other_media(text)]
        own = {one: self.resolver.resolve(text) for one, text in known}
        videos, doubts = dict(own), []
        for one in texts:
            if one.is_path and not one.text and (key_of(one.key).startswith("video") or not own):
                doubts.append(f"its {one.key!r} is null or empty")
            if one.is_path or not one.text or not self.syntax.names_videos or not self._may_name_video(one):
                continue
            verdict = self._read_other_field(one, without_file_scheme(one.text), list(own.values()))
            if verdict == "video":
                videos[one] = self.resolver.resolve(one.text)
            elif verdict == "doubt":
                doubts.append(
                    f"its {one.key!r} seems to name a video, {one.text!r}, and there is no such file"
                )
        return _Videos(videos, doubts[0] if doubts else None)

    def _may_name_video(self, one: _Text) -> bool:
        """Return whether a text under an unknown key has a video's or a shard's ending, or needs none."""
        text = one.text or ""
        if is_video_name(text) or text.lower().endswith(TAR_ENDINGS):
            return True
        is_further_video = _FURTHER_VIDEO.fullmatch(one.key) and _can_be_file_name(text)
        return bool(is_further_video) and self.resolver.exists(self.resolver.resolve(text))

    def _read_other_field(
        self, one: _Text, text: str, own: list[Address]
    ) -> Literal["video", "doubt", "remark"]:
        """Return what a text that may name a video is, under a key that is not known for paths."""
        is_only_candidate = not own and not one.is_nested
        if is_url(text) and not is_only_candidate:
            # Beside a file of its own, or under the same name, a URL says only where that came from.
            if any(not video.is_remote or _file_name(str(video)) == _file_name(text) for video in own):
                return "remark"
            return "video" if "video" in key_of(one.key) else "doubt"
        if not _can_be_file_name(text) or (address := self.resolver.resolve(text)) in own:
            return "remark"
        if not is_url(text) and self.resolver.exists(address):
            return "video"
        repeated = _file_name(text) if key_of(one.key).rpartition("_")[2] in ("id", "uid") else text
        if any(name_of(str(video)).endswith(f"/{repeated}") for video in own):
            return "remark"  # an ID often repeats the end of the video's path
        is_expected = is_only_candidate or "video" in key_of(one.key)
        if " " in text:
            return "doubt" if is_expected or "/" in text else "remark"  # a caption may end on a name
        return "video" if is_expected else "doubt"

    def _with_ranges_and_samplings(self, row: Row, top: dict[str, Any], videos: dict[_Text, Address]) -> Row:
        """Return the row with each range and nested sampling in it, for the videos in the same object."""

        def paths_in(fields: dict[str, Any]) -> list[Address]:
            if fields is top:
                return list(row.paths)
            inner = {one.text for one in _texts(fields)}
            return [address for one, address in videos.items() if one.text in inner]

        for fields in _objects(top):
            if keys := _range_keys(tuple(fields), COLUMNS if fields is top else NESTED_KEYS):
                row = with_range(row, paths_in(fields), fields, keys)
            if fields is not top and is_sampled_part(fields):
                row = with_part_sampling(row, paths_in(fields), fields)
        return row


def _unpacked(fields: dict[str, Any]) -> dict[str, Any]:
    """Return the fields with each list or object that was written as text, as pandas does, read again."""
    return {name: _parsed(value) if isinstance(value, str) else value for name, value in fields.items()}


def _parsed(text: str) -> Any:
    if text.startswith(_PACKED_STARTS):
        for parse in (json.loads, ast.literal_eval):
            with contextlib.suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
                return json.loads(json.dumps(parse(text)))
    return text


def _packed_like(old: Any, value: Any) -> Any:
    """Return a changed value in the form that the field had."""
    if isinstance(value, str) or not isinstance(old, str):
        return value
    return json.dumps(value, ensure_ascii=False) if old.lstrip("[{ ").startswith('"') else repr(value)


def _file_name(text: str) -> str:
    return os.path.basename(name_of(text))


def _texts(row: dict[str, Any]) -> list[_Text]:
    found: list[_Text] = []
    _mapped(row, found.append)
    return found


def _objects(value: Any) -> Iterator[dict[str, Any]]:
    if isinstance(value, dict):
        yield value
    for part in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from _objects(part)


def _mapped(value: Any, change: Callable[[_Text], str | None], key: str = "", role: _Role = "row") -> Any:
    """Return a copy, with each string and null at any depth put through `change`."""
    if isinstance(value, list):
        return [_mapped(part, change, key, role) for part in value]
    if isinstance(value, dict):
        return {
            name: _mapped(part, change, *_role_of(name, value, key, role)) for name, part in value.items()
        }
    if not isinstance(value, str | None):
        return value
    is_path = role == "path" or (role == "maybe" and is_video_name(value or ""))
    return change(_Text(key, is_path, value, is_nested=role == "deep"))


def _role_of(name: str, parent: dict[str, Any], parent_key: str, parent_role: _Role) -> tuple[str, _Role]:
    """Below the top, a key as general as `path` names a video only if its value or its parent says so."""
    is_video_part = parent_role == "path" or parent.get("type") in ("video", "video_url")
    if is_video_part and name in ("path", "url"):
        return parent_key if parent_role == "path" else "video", "path" if parent[name] else "maybe"
    if not (_is_path_key(name) or name == "video_url"):
        return name, "other" if parent_role == "row" else "deep"
    if parent_role == "row":
        return name, "other" if name == "video_url" else "path"
    # Arrow gives every part of a message every key, so there a null means nothing.
    is_certain = key_of(name).startswith("video") and (is_video_part or parent[name])
    return name, "path" if is_certain else "maybe"


def _can_be_file_name(text: str) -> bool:
    return not re.search("[\0\ud800-\udc7f\udd00-\udfff]", text)
