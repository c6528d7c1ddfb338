"""LeRobot datasets with two cameras, and with faults in the episodes that are given one."""

import json
from fractions import Fraction

import av
import numpy as np
import pyarrow.parquet
from make_samples import numbered_picture

CAMERAS = ("observation.images.top", "observation.images.wrist")
FPS, WIDTH, HEIGHT = 30, 160, 112


def write_video(path, stamps, rate=FPS, width=WIDTH, is_blank=False):
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w") as output:
        options = {"preset": "ultrafast", "g": "2", "bf": "0"}
        stream = output.add_stream("libx264", rate=rate, width=width, height=HEIGHT, options=options)
        stream.thread_count = 1
        blank = av.VideoFrame.from_ndarray(np.zeros((HEIGHT * 3 // 2, width), np.uint8), format="yuv420p")
        for stamp in stamps:
            frame = (
                blank
                if is_blank
                else av.VideoFrame.from_ndarray(numbered_picture(stamp, width, HEIGHT), format="rgb24")
            )
            frame.pts, frame.time_base = stamp, 1 / Fraction(rate)
            output.mux(stream.encode(frame))
        output.mux(stream.encode())


def spoil(path, frame):
    with av.open(str(path)) as video:
        packet = list(video.demux())[frame]
        place, size = packet.pos, packet.size
    with open(path, "r+b") as file:
        file.seek(place)
        file.write(b"\xff" * size)


def write_dataset(root, version, faults, rows=24):
    """`faults` has one for each episode, or None. Those of a video are in the second camera's."""
    is_shared = version == "v3.0"
    episodes, tables, stamps = [], [], {camera: [] for camera in CAMERAS}
    for index, fault in enumerate(faults):
        seconds = np.arange(rows) / FPS * (1.002 if fault == "drift" else 1)
        tables.append(
            pyarrow.table({"timestamp": seconds.astype(np.float32), "episode_index": [index] * rows})
        )
        episodes.append({"episode_index": index, "length": rows, "data/chunk_index": 0, "data/file_index": 0})
        for camera in CAMERAS:
            own_fault = fault if camera == CAMERAS[1] else None
            own = list(range(rows + {"short": -5, "long": 3}.get(own_fault, 0)))
            own = [stamp + (stamp > 10 and own_fault == "gap") for stamp in own]
            start = stamps[camera][-1] + 1 if stamps[camera] else 0
            stamps[camera] += [start + stamp for stamp in own]
            span = {"from_timestamp": start / FPS, "to_timestamp": (stamps[camera][-1] + 1) / FPS}
            episodes[-1] |= {
                f"videos/{camera}/{key}": value
                for key, value in (span | {"chunk_index": 0, "file_index": 0}).items()
            }
            if not is_shared and own_fault != "missing":
                path = root / f"videos/chunk-000/{camera}/episode_{index:06}.mp4"
                write_video(
                    path,
                    own,
                    Fraction(30000, 1001) if own_fault == "rate" else FPS,
                    WIDTH + 16 * (own_fault == "size"),
                )
                if own_fault == "damage":
                    spoil(path, 12)
    for folder in ("data/chunk-000", "meta/episodes/chunk-000" if is_shared else "meta"):
        (root / folder).mkdir(parents=True)
    if is_shared:
        for camera in CAMERAS:
            write_video(root / f"videos/{camera}/chunk-000/file-000.mp4", stamps[camera])
        for index in (index for index, fault in enumerate(faults) if fault == "damage"):
            frame = round(episodes[index][f"videos/{CAMERAS[1]}/from_timestamp"] * FPS) + 12
            spoil(root / f"videos/{CAMERAS[1]}/chunk-000/file-000.mp4", frame)
        pyarrow.parquet.write_table(pyarrow.concat_tables(tables), root / "data/chunk-000/file-000.parquet")
        pyarrow.parquet.write_table(
            pyarrow.Table.from_pylist(episodes), root / "meta/episodes/chunk-000/file-000.parquet"
        )
    else:
        for index, table in enumerate(tables):
            pyarrow.parquet.write_table(table, root / f"data/chunk-000/episode_{index:06}.parquet")
        lines = (json.dumps({"episode_index": index, "length": rows}) + "\n" for index in range(len(faults)))
        (root / "meta/episodes.jsonl").write_text("".join(lines))
    write_info(root, version, len(faults))
    return root


def write_info(root, version, episodes):
    paths = {
        "v2.1": (
            "chunk-{episode_chunk:03d}/episode_{episode_index:06d}",
            "chunk-{episode_chunk:03d}/{video_key}/episode_{episode_index:06d}",
        ),
        "v3.0": (
            "chunk-{chunk_index:03d}/file-{file_index:03d}",
            "{video_key}/chunk-{chunk_index:03d}/file-{file_index:03d}",
        ),
    }[version]
    info = {
        "codebase_version": version,
        "fps": FPS,
        "total_episodes": episodes,
        "chunks_size": 1000,
        "data_path": f"data/{paths[0]}.parquet",
        "video_path": f"videos/{paths[1]}.mp4",
        "features": {camera: {"dtype": "video", "shape": [HEIGHT, WIDTH, 3]} for camera in CAMERAS},
    }
    (root / "meta/info.json").write_text(json.dumps(info))


def named(outcome):
    """The code and the cause of each episode's first error."""
    errors = [f for record in outcome.lines for f in record["findings"] if f["severity"] == "error"]
    return {f["episode"]: (f["code"], f["cause"]) for f in errors[::-1] if f["episode"] is not None}
