"""Whether a version 3 dataset's tables make lerobot pair each picture with the action of its own row."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from vidcheck.results.episodes import of_episode
from vidcheck.results.records import Finding
from vidcheck.sources.lerobot.opening import Contents
from vidcheck.sources.lerobot.tables import TABLE_CODE
from vidcheck.system.wording import count_of


class Stretch(NamedTuple):
    """The part of a video, or of the column `index`, that an episode claims."""

    start: float
    end: float
    episode: int


def table_error(episode: int, message: str, **fields: Any) -> Finding:
    return of_episode(Finding(code=TABLE_CODE, severity="error", message=message, **fields), episode)


def table_warning(episode: int, message: str, **fields: Any) -> Finding:
    return of_episode(Finding(code=TABLE_CODE, severity="warning", message=message, **fields), episode)


def overlaps(stretches: Iterable[Stretch], slack: float = 0) -> dict[int, int]:
    """Return, for each episode that shares part of its stretch, one episode with which it does."""
    shared: dict[int, int] = {}
    furthest = None
    for stretch in sorted(stretches):
        if furthest and stretch.start < furthest.end - slack:
            shared[stretch.episode] = furthest.episode
            shared.setdefault(furthest.episode, stretch.episode)
        if furthest is None or stretch.end > furthest.end:
            furthest = stretch
    return shared


def row_errors(contents: Contents, has_index: bool) -> dict[int, Finding]:
    """Return the error of each episode whose rows lerobot cannot give, or would mix with other rows."""
    causes = {
        index: cause
        for index in range(len(contents.episodes))
        if (cause := _fault_of_rows(contents, index, has_index))
    }
    sound = {index: contents.rows[index] for index in range(len(contents.episodes)) if index not in causes}
    if has_index and not causes:
        # Beside a bad episode a list of `episodes` is needed anyway, and with one lerobot looks `index` up.
        message = (
            "its rows are not at the places that their `index` names, so that without a list of "
            "`episodes` lerobot gives the actions of other rows"
        )
        causes = {index: message for index, rows in sound.items() if not rows.is_in_place}
    claimed = (
        Stretch(rows.indices.start, rows.indices.stop, index)
        for index, rows in sound.items()
        if rows.indices and index not in causes
    )
    for index, other in overlaps(claimed).items():
        causes[index] = f"its rows have the same `index` as those of episode {other}"
    return {index: table_error(index, cause) for index, cause in causes.items()}


def _fault_of_rows(contents: Contents, index: int, has_index: bool) -> str | None:
    described, rows = contents.episodes[index], contents.rows.get(index)
    if rows is None:
        return "no table that lerobot can load has its rows"
    if rows.unusable_column:
        return (
            f"its column {rows.unusable_column} has cells that are null, unknown, or not as they are declared"
        )
    start, stop = described.get("dataset_from_index"), described.get("dataset_to_index")
    are_whole = isinstance(start, int) and isinstance(stop, int)
    is_its_range = are_whole and rows.indices and (rows.indices.start, rows.indices.stop) == (start, stop)
    if described.get("episode_index") != index and not is_its_range:
        owner = described.get("episode_index")
        return f"lerobot takes row {index} of meta/episodes for it, and that row describes episode {owner}"
    if has_index and not are_whole:
        return f"dataset_from_index and dataset_to_index are {start!r} and {stop!r}, and must be integers"
    if has_index and not is_its_range:
        held = f"{rows.indices.start} to {rows.indices.stop}" if rows.indices else "with gaps or repeats"
        return (
            f"dataset_from_index and dataset_to_index say {start} to {stop}, and its "
            f"{count_of(rows.rows, 'row has', 'rows have')} an `index` {held}, "
            "so lerobot takes other rows' actions"
        )
    if not rows.times_rise:
        return "its timestamps do not rise from row to row, so some rows get the picture of another"
    if contents.task_count is not None and (rows.tasks[0] < 0 or rows.tasks[1] >= contents.task_count):
        return f"its task_index is not among the {count_of(contents.task_count, 'task')} of the dataset"
    return None


def stale_cells(contents: Contents, index: int, info: dict[str, Any], pointer: str | None) -> Iterator[str]:
    """Say what is wrong in the row of a sound episode, among the cells that lerobot does not follow."""
    described, rows = contents.episodes[index], contents.rows[index]
    if described.get("episode_index") != index:
        yield f"its episode_index in meta/episodes is {described.get('episode_index')}"
    if described.get("length") != rows.rows:
        yield f"its length in meta/episodes is {described.get('length')}, and not {rows.rows}"
    if pointer not in [table.address for table in rows.tables]:
        yield "data/chunk_index and data/file_index do not name the table that has its rows"
    if index >= info.get("total_episodes", index + 1):
        yield "it is past total_episodes, so newer releases of lerobot take it off a list of `episodes`"


def obstacle_error(contents: Contents, index: int) -> Finding:
    """Return the error that every episode has while the dataset does not open."""
    first, *others = sorted(contents.obstacles, key=lambda obstacle: not obstacle.is_needed)
    more = f" (and {count_of(len(others), 'other file')})" if others else ""
    return table_error(
        index,
        f"lerobot cannot open the dataset, since {first}{more}",
        is_obstacle=True,
    )


def totals_finding(contents: Contents, info: dict[str, Any]) -> Finding | None:
    """Return what is wrong only if the dataset is opened without a list of episodes. It condemns none."""
    described = range(len(contents.episodes))
    rows = sum(one.rows for index, one in contents.rows.items() if index in described)
    stated = info.get("total_frames", rows)
    if stated == rows or any(index not in contents.rows for index in described):
        return None
    is_past_end = not isinstance(stated, int) or stated > rows
    effect = "raises on the rest" if is_past_end else "never gives the rest"
    return Finding(
        code=TABLE_CODE,
        severity="error" if is_past_end else "warning",
        message=f"info.json states {stated} rows, and the episodes have {rows}; "
        f"without a list of `episodes`, lerobot {effect}",
        confined_to=(),
    )


def stretch_findings(videos: dict[tuple[int, int], list[Stretch]], fps: float) -> dict[int, Finding]:
    """Return the findings on one camera's stretches, which are given by the numbers of chunk and file."""
    findings: dict[int, Finding] = {}
    for stretches in videos.values():
        for index, other in overlaps(stretches, slack=0.5 / fps).items():
            message = (
                f"episode {other} claims the same stretch of this video, so one gets the other's pictures"
            )
            findings[index] = table_error(index, message)
    as_stored = [
        stretch.episode
        for numbers in sorted(videos)
        for stretch in sorted(videos[numbers])
        if stretch.episode not in findings
    ]
    for stored, expected in zip(as_stored, sorted(as_stored), strict=True):
        if stored != expected:
            message = (
                f"its stretch of the videos lies where lerobot would have written episode {expected}, "
                "so its pictures may be another episode's"
            )
            findings[stored] = table_warning(stored, message, is_in_doubt=True)
    return findings
