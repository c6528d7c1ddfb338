"""The videos of a LeRobot dataset, of version 2 or 3, each with its episodes."""

import json
import math
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

from msgspec.structs import replace

from vidcheck.errors import UsageError
from vidcheck.results.records import Finding
from vidcheck.sources.addresses import joined
from vidcheck.sources.archives.parquet import NEEDS_PYARROW
from vidcheck.sources.lerobot import pairing
from vidcheck.sources.lerobot.opening import INFO, Contents, FileAt, Opener, data_location
from vidcheck.sources.lerobot.tables import Camera, Episode
from vidcheck.sources.storage.urls import is_http, public

_CHANNEL_COUNTS = (1, 3, 4)
_OWN_KEYS = ("codebase_version", "data_path", "video_path")  # by which an info.json is known as lerobot's
_BAD_METADATA = (LookupError, AttributeError, TypeError, ValueError, ArithmeticError)


class Dataset(NamedTuple):
    cameras: dict[str, Camera]  # by the location of the video
    unlisted_episodes: int  # which info.json counts, and the metadata does not describe


class _Placed(NamedTuple):
    """An episode in the video of one camera."""

    key: str
    video: str
    episode: Episode


def read_dataset(top: str, stored_file_at: FileAt) -> Dataset | None:
    """Return the LeRobot dataset in a folder, or None if it holds none. Raises UsageError or OSError."""
    info = _read_info(top, stored_file_at)
    if info is None:
        return None
    try:
        import pyarrow  # noqa: F401

        return _dataset(top, info, stored_file_at)
    except ImportError:
        raise UsageError(f"{public(top, is_folder=True)} is a LeRobot dataset, and {NEEDS_PYARROW}") from None
    except (*_BAD_METADATA, FileNotFoundError, PermissionError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error)
        raise UsageError(
            f"the metadata of the LeRobot dataset {public(top, is_folder=True)} cannot be read: {cause}"
        ) from None


def _read_info(top: str, stored_file_at: FileAt) -> dict[str, Any] | None:
    stored = stored_file_at(joined(top, INFO))
    try:
        with stored.open() as file:
            text = file.read()
    except (FileNotFoundError, NotADirectoryError):
        return None
    if is_http(top) and not text.lstrip().startswith(b"{") and text and b"codebase_version" not in text:
        return None  # some servers answer any path with a page
    try:
        info = json.loads(text.decode())
    except ValueError as error:
        why = f"is not JSON ({error})" if text.strip() else "is empty"
        raise UsageError(
            f"{stored.address} {why}, so lerobot cannot open this dataset. "
            "To check only its videos, name the folder that holds them"
        ) from None
    return info if isinstance(info, dict) and any(key in info for key in _OWN_KEYS) else None


def _dataset(top: str, info: dict[str, Any], stored_file_at: FileAt) -> Dataset:
    version, fps = str(info["codebase_version"]), float(info["fps"])
    if not version.startswith(("v2.", "v3.")) or not fps > 0:
        raise ValueError(f"vidcheck reads v2 and v3 at a rate above 0, and this is {version} at {fps:g} fps")
    keys = [key for key, feature in info["features"].items() if feature["dtype"] == "video"]
    if not keys:
        return Dataset({}, 0)
    is_v3 = version.startswith("v3.")
    contents = Opener(top, info, stored_file_at).contents() if is_v3 else Contents()
    if is_v3:
        placed = list(_SharedFiles(top, info, contents, stored_file_at).placed(keys))
    else:
        placed = list(_placed_in_own_files(top, info, keys, stored_file_at))
    cameras: dict[str, Camera] = {}
    totals = pairing.totals_finding(contents, info) if is_v3 else None
    for key, video, episode in placed:
        if video not in cameras:
            cameras[video] = Camera(
                dataset=public(top, is_folder=True),
                cameras=len(keys),
                fps=fps,
                size=_size(info["features"][key]),
                is_depth=is_v3 and _is_depth(info["features"][key]),
                episodes=[],
                obstacles=tuple(contents.obstacles),
                findings=(totals,) if totals and not cameras else (),
            )
        cameras[video].episodes.append(episode)
    listed = len({one.episode.index for one in placed})
    return Dataset(cameras, max(0, int(info.get("total_episodes", 0)) - listed))


def _placed_in_own_files(
    top: str, info: dict[str, Any], keys: list[str], stored_file_at: FileAt
) -> Iterator[_Placed]:
    """Yield the episodes of version 2, each of which has a table and videos to itself."""
    with stored_file_at(joined(top, "meta/episodes.jsonl")).open() as file:
        rows = [json.loads(line) for line in file if line.strip()]
    for row in rows:
        index = int(row["episode_index"])
        numbers = {"episode_index": index, "episode_chunk": index // int(info.get("chunks_size", 1000))}
        table = stored_file_at(joined(top, info["data_path"].format(**numbers)))
        episode = Episode(index, int(row["length"]), table)
        for key in keys:
            yield _Placed(key, joined(top, info["video_path"].format(video_key=key, **numbers)), episode)


class _SharedFiles:
    """The episodes of version 3, each known by the place of its row in meta/episodes."""

    def __init__(self, top: str, info: dict[str, Any], contents: Contents, stored_file_at: FileAt) -> None:
        self._top, self._info, self._contents, self._stored_file_at = top, info, contents, stored_file_at
        self._fps = float(info["fps"])
        self._errors = pairing.row_errors(contents, has_index="index" in info["features"])

    def placed(self, keys: list[str]) -> Iterator[_Placed]:
        described = self._contents.episodes
        located = {key: [_located(row, key) for row in described] for key in keys}
        for key, cells in located.items():
            if described and not any(cells):
                raise ValueError(f"no row of meta/episodes has the file and the start of {key}")
            for index in (index for index, found in enumerate(cells) if found is None):
                message = f"its row in meta/episodes lacks the file or the start of {key}"
                self._errors.setdefault(index, pairing.table_error(index, message))
        episodes = [self._episode(index) for index in range(len(described))]
        for key, cells in located.items():
            videos: dict[tuple[int, int], list[Episode]] = defaultdict(list)
            for episode, found in zip(episodes, cells, strict=True):
                if found is not None:
                    numbers, start, end = found
                    videos[numbers].append(replace(episode, start_seconds=start, end_seconds=end))
            yield from self._of_camera(key, videos)

    def _of_camera(self, key: str, videos: dict[tuple[int, int], list[Episode]]) -> Iterator[_Placed]:
        claimed = {numbers: list(self._claims(episodes)) for numbers, episodes in videos.items()}
        findings = pairing.stretch_findings(claimed, self._fps)
        for (chunk, file), episodes in videos.items():
            name = self._info["video_path"].format(video_key=key, chunk_index=chunk, file_index=file)
            for episode in episodes:
                own = (findings[episode.index],) if episode.index in findings else ()
                yield _Placed(key, joined(self._top, name), replace(episode, findings=episode.findings + own))

    def _claims(self, episodes: list[Episode]) -> Iterator[pairing.Stretch]:
        """Yield the stretches that fit their rows. An episode that is known to be wrong accuses no other."""
        for episode in episodes:
            start, end = episode.start_seconds, episode.end_seconds or 0
            if episode.index not in self._errors and abs((end - start) * self._fps - episode.rows) < 0.5:
                yield pairing.Stretch(start, end, episode.index)

    def _episode(self, index: int) -> Episode:
        contents = self._contents
        described, rows = contents.episodes[index], contents.rows.get(index)
        pointer = data_location(self._top, self._info, described)
        findings: list[Finding] = [pairing.obstacle_error(contents, index)] if contents.obstacles else []
        if index in self._errors:
            findings.append(self._errors[index])
        elif stale := list(pairing.stale_cells(contents, index, self._info, pointer and public(pointer))):
            findings.append(pairing.table_warning(index, "; ".join(stale)))
        if rows is None:
            return Episode(index, 0, self._stored_file_at(pointer or self._top), findings=tuple(findings))
        return Episode(
            index, rows.rows, rows.tables[0], more_tables=rows.tables[1:], findings=tuple(findings)
        )


def _located(row: dict[str, Any], key: str) -> tuple[tuple[int, int], float, float] | None:
    """Return the numbers of an episode's video and its stretch, or None if the cells are of no use."""
    chunk, file, start, end = (
        row.get(f"videos/{key}/{name}")
        for name in ("chunk_index", "file_index", "from_timestamp", "to_timestamp")
    )
    if not (isinstance(chunk, int) and isinstance(file, int) and isinstance(start, int | float)):
        return None
    has_end = isinstance(end, int | float) and math.isfinite(end)
    return (
        ((chunk, file), float(start), float(end or 0) if has_end else start) if math.isfinite(start) else None
    )


def _is_depth(feature: dict[str, Any]) -> bool:
    """Return whether a camera has lerobot's mark for depth, under its present name or an older one."""
    info, video_info = feature.get("info") or {}, feature.get("video_info") or {}
    return bool(
        info.get("is_depth_map") or info.get("video.is_depth_map") or video_info.get("video.is_depth_map")
    )


def _size(feature: dict[str, Any]) -> tuple[int, int] | None:
    """Return a camera's width and height, if its feature states them.

    Datasets put the channels first or last, and do not always name the axes to match.
    """
    shape = list(feature.get("shape") or ())
    if len(shape) != 3:
        return None
    height, width = shape[:2] if shape[2] in _CHANNEL_COUNTS else shape[1:]
    return width, height
