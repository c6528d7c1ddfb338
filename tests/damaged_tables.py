"""A dataset that LeRobotDataset opens, changed in many ways. A row's action and its grey tell its number."""

import json
import random
import shutil
from fractions import Fraction

import av
import numpy as np
import pyarrow.parquet
from hand_built import curator_of

from vidcheck.results.decisions import Drop

CAMERA, FPS, ROWS, EPISODES = "observation.images.top", 10, 3, range(4)
VIDEO, DATA, META = (
    f"videos/{CAMERA}",
    "data/chunk-000/file-00{}.parquet",
    "meta/episodes/chunk-000/file-00{}.parquet",
)
COUNTERS = ("frame_index", "episode_index", "index", "task_index")


def grey_of(number):
    return 20 + 16 * number


def write_video(path, numbers, first_stamp=0):
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w") as output:
        stream = output.add_stream("libx264", rate=FPS, width=64, height=48, options={"g": "2", "bf": "0"})
        stream.thread_count = 1
        for stamp, number in enumerate(numbers, first_stamp):
            frame = av.VideoFrame.from_ndarray(
                np.full((48, 64, 3), grey_of(number), np.uint8), format="rgb24"
            )
            frame.pts, frame.time_base = stamp, Fraction(1, FPS)
            output.mux(stream.encode(frame))
        output.mux(stream.encode())


class Draft:
    """Two episodes lie in each video and each table. `one` is the episode that a change should pick."""

    def __init__(self, root, chance):
        self.root, self.chance, self.one = root, chance, chance.choice(EPISODES)
        self.rows = [self._row(number) for number in range(ROWS * len(EPISODES))]
        self.episodes = [self._episode(index) for index in EPISODES]
        self.rows_in_first_table, self.first_stamp = 2 * ROWS, 0
        self.own_rows, self.own = self.rows[self.one * ROWS :][:ROWS], self.episodes[self.one]
        self.neighbour = self.episodes[self.one ^ 1]
        features = {name: {"dtype": "int64", "shape": [1]} for name in COUNTERS}
        features |= {name: {"dtype": "float32", "shape": [2]} for name in ("action", "observation.state")}
        features["timestamp"] = {"dtype": "float32", "shape": [1]}
        features[CAMERA] = {"dtype": "video", "shape": [48, 64, 3], "names": ["height", "width", "channels"]}
        self.info = {
            "codebase_version": "v3.0",
            "fps": FPS,
            "total_episodes": len(EPISODES),
            "total_frames": len(self.rows),
            "total_tasks": 1,
            "data_path": "data/chunk-{chunk_index:03d}/file-{file_index:03d}.parquet",
            "video_path": "videos/{video_key}/chunk-{chunk_index:03d}/file-{file_index:03d}.mp4",
            "features": features,
        }

    @staticmethod
    def _row(number):
        episode, place = divmod(number, ROWS)
        counters = dict(zip(COUNTERS, (place, episode, number, 0), strict=True))
        return counters | {"timestamp": place / FPS, "action": [number, 0.5], "observation.state": [1.0, 2.0]}

    @staticmethod
    def _episode(index):
        file, place = divmod(index, 2)
        return {
            "episode_index": index,
            "length": ROWS,
            "data/chunk_index": 0,
            "data/file_index": file,
            "dataset_from_index": index * ROWS,
            "dataset_to_index": (index + 1) * ROWS,
            f"{VIDEO}/chunk_index": 0,
            f"{VIDEO}/file_index": file,
            f"{VIDEO}/from_timestamp": place * ROWS / FPS,
            f"{VIDEO}/to_timestamp": (place + 1) * ROWS / FPS,
        }

    def write(self):
        cut = self.rows_in_first_table
        for file in (0, 1):
            self.write_table(DATA.format(file), (self.rows[:cut], self.rows[cut:])[file])
            self.write_table(META.format(file), self.episodes[2 * file : 2 * file + 2])
            numbers = range(2 * ROWS * file, 2 * ROWS * (file + 1))
            write_video(self.root / f"{VIDEO}/chunk-000/file-00{file}.mp4", numbers, self.first_stamp)
        self.write_table("meta/tasks.parquet", [{"task_index": 0}])
        (self.root / "meta/info.json").write_text(json.dumps(self.info))

    def write_table(self, name, rows):
        (self.root / name).parent.mkdir(parents=True, exist_ok=True)
        pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), self.root / name)

    def shift(self, column, by):
        self.own[column] += by

    def take(self, *columns, swaps=False):
        for column in columns:
            own, self.own[column] = self.own[column], self.neighbour[column]
            if swaps:
                self.neighbour[column] = own

    def set_cell(self, column, value):
        self.chance.choice(self.own_rows)[column] = value

    def change_table(self, change, name=DATA):
        path = self.root / name.format(self.one // 2)
        pyarrow.parquet.write_table(change(pyarrow.parquet.read_table(path)), path)

    def cut_short(self, name):
        path = self.root / name
        path.write_bytes(path.read_bytes()[: -self.chance.randint(1, 200)])


def swap_episode_rows(draft):
    draft.episodes[draft.one], draft.episodes[draft.one ^ 1] = draft.neighbour, draft.own


def swap_timestamps(draft):
    first, second = draft.chance.sample(draft.own_rows, 2)
    first["timestamp"], second["timestamp"] = second["timestamp"], first["timestamp"]


def restart_index(draft):
    for row in draft.rows:
        row["index"] = row["frame_index"]
    for episode in draft.episodes:
        episode.update(dataset_from_index=0, dataset_to_index=ROWS)


def start_late(draft):
    """The metadata allows for the late start, as older releases of torchcodec need."""
    draft.first_stamp = 2
    for episode in draft.episodes:
        for column in STRETCH:
            episode[column] += 2 / FPS


def spoil_page(draft):
    path = draft.root / DATA.format(draft.one // 2)
    group = pyarrow.parquet.read_metadata(path).row_group(0)
    with open(path, "r+b") as file:
        file.seek(group.column(group.num_columns - 1).data_page_offset)
        file.write(b"\xff" * 16)


STRETCH = (f"{VIDEO}/from_timestamp", f"{VIDEO}/to_timestamp")
INDICES = ("dataset_from_index", "dataset_to_index")

HARMLESS = {
    "healthy": lambda _: None,
    "episode_in_two_tables": lambda draft: setattr(draft, "rows_in_first_table", 2 * ROWS + 1),
    "stale_data_file": lambda draft: draft.shift("data/file_index", draft.chance.choice([1, 7])),
    "stale_length": lambda draft: draft.shift("length", draft.chance.choice([-1, 2])),
    "stale_end": lambda draft: draft.shift(STRETCH[1], draft.chance.choice([-0.1, 0.2])),
    "stale_episode_index": lambda draft: draft.shift("episode_index", 5),
}
BEFORE_WRITING = HARMLESS | {
    "same_stretch": lambda draft: draft.take(*STRETCH),
    "swapped_stretches": lambda draft: draft.take(*STRETCH, swaps=True),
    "other_video": lambda draft: draft.own.update({f"{VIDEO}/file_index": 1 - draft.one // 2}),
    "moved_start": lambda draft: draft.shift(STRETCH[0], 0.1),
    "null_start": lambda draft: draft.own.update({STRETCH[0]: None}),
    "swapped_episode_rows": swap_episode_rows,
    "others_indices": lambda draft: draft.take(*INDICES),
    "short_indices": lambda draft: draft.shift(INDICES[1], -1),
    "restarted_index": restart_index,
    "reversed_rows": lambda draft: draft.rows.reverse(),
    "lost_row": lambda draft: draft.rows.remove(draft.chance.choice(draft.own_rows)),
    "swapped_timestamps": swap_timestamps,
    "null_state": lambda draft: draft.set_cell("observation.state", None),
    "short_state": lambda draft: draft.set_cell("observation.state", [1.0]),
    "unknown_task": lambda draft: draft.set_cell("task_index", 3),
    "too_many_frames": lambda draft: draft.info.update(total_frames=len(draft.rows) + 1),
    "late_start": start_late,
    "no_total": lambda draft: draft.info.pop("total_frames"),
    "coarse_times": lambda draft: draft.info["features"]["timestamp"].update(dtype="float16"),
    "fractional_tasks": lambda draft: draft.info["features"]["task_index"].update(dtype="float32"),
}
AFTER_WRITING = {
    "no_footer": lambda draft: draft.cut_short(DATA.format(draft.one // 2)),
    "spoiled_page": spoil_page,
    "stray_file": lambda draft: (draft.root / "data/chunk-000/._file-000.parquet").write_bytes(b"\0\5\26\7"),
    "empty_table": lambda draft: pyarrow.parquet.write_table(
        pyarrow.Table.from_pylist(draft.rows).slice(0, 0), draft.root / DATA.format(2)
    ),
    "repeated_table": lambda draft: shutil.copy(draft.root / DATA.format(0), draft.root / DATA.format(2)),
    "extra_column": lambda draft: draft.change_table(lambda table: table.append_column("x", table["index"])),
    "lost_column": lambda draft: draft.change_table(lambda table: table.drop_columns("observation.state")),
    "cut_episodes": lambda draft: draft.cut_short(META.format(1)),
    "cut_tasks": lambda draft: draft.cut_short("meta/tasks.parquet"),
    "ragged_stats": lambda draft: (draft.root / "meta/stats.json").write_text(
        '{"a": {"min": [[1, 2], [3]]}}'
    ),
    "empty_stats": lambda draft: (draft.root / "meta/stats.json").touch(),
}
# Nothing in these says which of the rows or episodes that collide is the true one.
LEAVES_DOUBT = ("same_stretch", "other_video", "repeated_table")
# lerobot 0.4.4 raises, and 0.7.1 does not. vidcheck cannot know which will read the dataset.
STOPS_ONLY_OLD_RELEASES = ("fractional_tasks",)


def write_each(corpus, seed, names=(*BEFORE_WRITING, *AFTER_WRITING)):
    """Returns the draft of each dataset, by the name of its folder."""
    drafts = {name: Draft(corpus / name, random.Random(f"{name} {seed}")) for name in names}
    for name, draft in drafts.items():
        if name in BEFORE_WRITING:
            BEFORE_WRITING[name](draft)
        draft.write()
        if name in AFTER_WRITING:
            AFTER_WRITING[name](draft)
    return drafts


def good_episodes(run):
    good = {}
    with curator_of(run) as curator:
        for unit, decision in sorted(curator.episodes(), key=lambda pair: pair[0].key):
            episodes = good.setdefault(unit.holder.rpartition("/")[2], [])
            if not isinstance(decision, Drop):
                episodes.append(unit.key)
    return good


def errors_of(outcome, name):
    records = (
        record for record in outcome.lines if record["path"].startswith(f"{name}/") and record["episodes"]
    )
    return [finding for record in records for finding in record["findings"] if finding["severity"] == "error"]


def _number_if_right(row):
    if row is None:
        return None
    number = round(row["actions"][1])
    first = number - number % ROWS
    actions = [max(first, number - 1), number, min(first + ROWS - 1, number + 1)]
    is_right = (
        row["actions"] == actions and abs(row["greys"][0] - grey_of(number)) < 4 and row["state"] == [1, 2]
    )
    return number if is_right else None


def gives_exactly(rows, episodes):
    """Whether these are the rows of these episodes, each once and with its own picture and actions."""
    numbers = [_number_if_right(row) for row in rows or ()]
    return None not in numbers and sorted(numbers) == [
        ROWS * one + at for one in episodes for at in range(ROWS)
    ]


def episodes_read_rightly(rows):
    numbers = set(map(_number_if_right, rows or ()))
    return {one for one in EPISODES if numbers >= set(range(ROWS * one, ROWS * (one + 1)))}
