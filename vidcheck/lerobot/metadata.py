"""The videos of a LeRobot dataset, of version 2 or 3, each with its episodes."""

import itertools
import json
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from vidcheck.errors import UsageError
from vidcheck.lerobot.tables import Camera, Episode
from vidcheck.sources.addresses import joined
from vidcheck.sources.archives.parquet import NEEDS_PYARROW
from vidcheck.sources.stored_files import RefusedError, StoredFile
from vidcheck.sources.urls import public

INFO = "meta/info.json"

_CHANNEL_COUNTS = (1, 3, 4)

PlaceOf = Callable[[str], StoredFile]


class Dataset(NamedTuple):
    cameras: dict[str, Camera]  # by the location of the video
    unlisted_episodes: int  # which info.json counts, and the metadata does not describe


def read_dataset(top: str, stored_file_at: PlaceOf) -> Dataset | None:
    """Return the LeRobot dataset in a folder, or None if it holds none. Raises UsageError or OSError."""
    try:
        with stored_file_at(joined(top, INFO)).open() as file:
            text = file.read()
    except (FileNotFoundError, NotADirectoryError):
        return None
    if b"codebase_version" not in text:
        return None
    try:
        import pyarrow  # noqa: F401

        return _dataset(top, json.loads(text), stored_file_at)
    except ImportError:
        raise UsageError(f"{public(top, is_folder=True)} is a LeRobot dataset, and {NEEDS_PYARROW}") from None
    except (LookupError, AttributeError, TypeError, ValueError, ArithmeticError, FileNotFoundError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error)
        raise UsageError(
            f"the metadata of the LeRobot dataset {public(top, is_folder=True)} cannot be read: {cause}"
        ) from None


def _dataset(top: str, info: dict[str, Any], stored_file_at: PlaceOf) -> Dataset:
    version, fps = str(info["codebase_version"]), float(info["fps"])
    if not version.startswith(("v2.", "v3.")) or not fps > 0:
        raise ValueError(f"vidcheck reads v2 and v3 at a rate above 0, and this is {version} at {fps:g} fps")
    keys = [key for key, feature in info["features"].items() if feature["dtype"] == "video"]
    cameras: dict[str, Camera] = {}
    tables: dict[str, StoredFile] = {}
    listed = 0
    for row in (_rows_of_v2 if version.startswith("v2.") else _rows_of_v3)(top, info, stored_file_at):
        index, listed = int(row["episode_index"]), listed + 1

        def path_of(template: str, part: str, row: dict[str, Any] = row, index: int = index) -> str:
            numbers = {name: row.get(f"{part}/{name}") for name in ("chunk_index", "file_index")}
            chunk = index // int(info.get("chunks_size", 1000))
            key = part.removeprefix("videos/")
            return joined(
                top, template.format(episode_index=index, episode_chunk=chunk, video_key=key, **numbers)
            )

        data = path_of(info["data_path"], "data")
        table = tables[data] = tables.get(data) or stored_file_at(data)
        for key in keys:
            video = path_of(info["video_path"], f"videos/{key}")
            if video not in cameras:
                cameras[video] = Camera(
                    dataset=public(top, is_folder=True),
                    cameras=len(keys),
                    fps=fps,
                    size=_size(info["features"][key]),
                    episodes=[],
                )
            span = (
                []
                if version.startswith("v2.")
                else [float(row[f"videos/{key}/{end}_timestamp"]) for end in ("from", "to")]
            )
            cameras[video].episodes.append(Episode(index, int(row["length"]), table, *span))
    return Dataset(cameras, max(0, int(info.get("total_episodes", 0)) - listed))


def _rows_of_v2(top: str, _info: dict[str, Any], stored_file_at: PlaceOf) -> Iterator[dict[str, Any]]:
    with stored_file_at(joined(top, "meta/episodes.jsonl")).open() as file:
        yield from (json.loads(line) for line in file if line.strip())


def _rows_of_v3(top: str, info: dict[str, Any], stored_file_at: PlaceOf) -> Iterator[dict[str, Any]]:
    """Yield each episode's metadata.

    The files are numbered without gaps, so they are found even where a server lists nothing.
    """
    import pyarrow.parquet

    for number in itertools.count():
        name = "meta/episodes/chunk-{:03d}/file-{:03d}.parquet".format(
            *divmod(number, int(info.get("chunks_size", 1000)))
        )
        try:
            file = stored_file_at(joined(top, name)).open(seekable=True)
        except (FileNotFoundError, RefusedError):  # episodes that this leaves out are counted
            if not number:
                raise
            return
        with file:
            table = pyarrow.parquet.ParquetFile(file)
            wanted = [
                column for column in table.schema_arrow.names if not column.startswith(("stats", "tasks"))
            ]
            yield from table.read(wanted).to_pylist()


def _size(feature: dict[str, Any]) -> tuple[int, int] | None:
    """Return a camera's width and height, if its feature states them.

    Datasets put the channels first or last, and do not always name the axes to match.
    """
    shape = list(feature.get("shape") or ())
    if len(shape) != 3:
        return None
    height, width = shape[:2] if shape[2] in _CHANNEL_COUNTS else shape[1:]
    return width, height
