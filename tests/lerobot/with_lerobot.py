"""Runs in lerobot's environment.

`write ROOT` records a dataset, `read ROOT` prints the rows that raise, and `load PLAN` each row's data.
"""

import importlib.metadata
import json
import sys
from pathlib import Path

import numpy as np
import pyarrow.parquet
import torch

# lerobot imports torchvision, whose build for CUDA finds no operators beside a CPU torch. None is used here.
if torch.version.cuda is None and "+cpu" not in importlib.metadata.version("torchvision"):
    for name in ("nms", "qnms"):
        torch.library.define(f"torchvision::{name}", "(Tensor boxes, Tensor scores, float overlap) -> Tensor")

from lerobot.datasets.lerobot_dataset import LeRobotDataset
from lerobot.datasets.video_utils import decode_video_frames

TOLERANCE_SECONDS = 1e-4


def write(root):
    feature = {"dtype": "video", "shape": (96, 128, 3), "names": ["height", "width", "channels"]}
    cameras = {"observation.images.top": feature, "observation.images.wrist": dict(feature)}
    dataset = LeRobotDataset.create("local/test", 30, cameras, root=root)
    for episode in range(3):
        for row in range(20 + episode):
            picture = np.zeros((96, 128, 3), np.uint8)
            picture[:, 4 * row : 4 * row + 16, episode] = 255
            dataset.add_frame({**dict.fromkeys(cameras, picture), "task": "push"})
        dataset.save_episode()
    dataset.finalize()


def requests(root):
    """Each row's episode, video and time, as LeRobotDataset puts them together."""
    info = json.loads((root / "meta/info.json").read_text())
    shared = [pyarrow.parquet.read_table(path).to_pylist() for path in root.glob("meta/episodes/*/*")]
    for row in (
        row for path in sorted(root.glob("data/*/*")) for row in pyarrow.parquet.read_table(path).to_pylist()
    ):
        index = row["episode_index"]
        for key in (key for key, feature in info["features"].items() if feature["dtype"] == "video"):
            episode = shared[0][index] if shared else {}
            place = {name: episode.get(f"videos/{key}/{name}") for name in ("chunk_index", "file_index")}
            video = info["video_path"].format(video_key=key, episode_chunk=0, episode_index=index, **place)
            yield index, root / video, episode.get(f"videos/{key}/from_timestamp", 0) + row["timestamp"]


def read(root):
    raised = {}
    for episode, video, seconds in list(requests(root))[::-1]:  # each takes a seek, as in training
        try:
            decode_video_frames(video, [seconds], TOLERANCE_SECONDS, "torchcodec")
        except Exception:
            raised[episode] = raised.get(episode, 0) + 1
    print(json.dumps(list(raised.items())))


def loaded(root, episodes):
    """For each row: its action with those before and after it, the grey of each picture, and its state."""
    try:
        window = {"action": [-1 / 10, 0, 1 / 10]}
        dataset = LeRobotDataset(
            "local/test", root, episodes, delta_timestamps=window, video_backend="torchcodec"
        )
    except Exception:
        return None
    rows = []
    for place in range(len(dataset)):
        try:
            item = dataset[place]
            greys = [round(float(item[key].mean()) * 255) for key in dataset.meta.video_keys]
            actions = item["action"][:, 0].tolist()
            rows.append({"actions": actions, "greys": greys, "state": item["observation.state"].tolist()})
        except Exception:
            rows.append(None)
    return rows


def load(plan):
    print(json.dumps([loaded(root, episodes) for root, episodes in json.loads(plan.read_text())]))


if __name__ == "__main__":
    {"write": write, "read": read, "load": load}[sys.argv[1]](Path(sys.argv[2]))
