"""What a user would write to find a wrong frame or time. It has nothing of vidcheck.

    plain_script.py transformers|qwen-vl BACKEND VIDEO...

It samples each video at 2 fps, and prints the faults as JSON, by the video's name.
"""

import json
import multiprocessing
import os
import sys

import av
import numpy as np
from PIL import Image

LIBRARY, BACKEND, *VIDEOS = sys.argv[1:]
os.environ["FORCE_QWENVL_VIDEO_READER"] = BACKEND
HANG_SECONDS = 30

if LIBRARY == "qwen-vl":
    from qwen_vl_utils import fetch_video
else:
    from transformers import Qwen3VLVideoProcessor
    from transformers.video_utils import load_video

    PROCESSOR = Qwen3VLVideoProcessor()
__import__({"opencv": "cv2", "pyav": "av"}.get(BACKEND, BACKEND))  # once, and not in each fork


def sample(path):
    if LIBRARY == "qwen-vl":
        frames, metadata = fetch_video({"video": path, "fps": 2}, return_video_metadata=True)
    elif BACKEND == "torchcodec":
        frames, metadata = PROCESSOR.fetch_videos(path, PROCESSOR.sample_frames)
    else:
        frames, metadata = load_video(path, backend=BACKEND, sample_indices_fn=PROCESSOR.sample_frames)
    if not isinstance(frames, np.ndarray):
        frames = frames.byte().permute(0, 2, 3, 1).numpy()
    return frames, list(metadata["frames_indices"]), metadata["fps"]


def thumbnail(picture):
    return np.asarray(Image.fromarray(picture).convert("F").resize((64, 64), Image.BOX))


def decode(path):
    with av.open(path, metadata_errors="replace") as container:
        stream = container.streams.best("video")
        packets, thumbnails, stamps = [], [], []
        for packet in container.demux(stream):
            packets += [packet.dts] if packet.size else []
            for frame in packet.decode():
                thumbnails.append(thumbnail(frame.to_ndarray(format="rgb24")))
                stamps.append(frame.pts)
        if container.format.name in ("avi", "asf") and len(packets) == len(stamps):
            stamps = packets  # they store no other times
        if None in stamps:
            return np.array(thumbnails), np.arange(len(stamps)) / float(stream.average_rate)
        return np.array(thumbnails), (np.sort(stamps) - min(stamps)) * float(stream.time_base)


def is_other_frame(picture, index, thumbnails):
    seen = thumbnail(picture)
    turned = [np.rot90(side, turns) for side in (seen, seen[::-1]) for turns in range(4)]
    errors = np.min([np.square(thumbnails - one).mean(axis=(1, 2)) for one in turned], axis=0)
    return errors[index] > 2 * errors.min() + 0.01


def faults_of(path):
    try:
        frames, indices, fps = sample(path)
    except Exception:
        return ["raises"]
    thumbnails, seconds = decode(path)
    pairs = [
        (picture, index) for picture, index in zip(frames, indices, strict=False) if index < len(seconds)
    ]
    frame_seconds = seconds[-1] / max(1, len(seconds) - 1)
    checks = {
        "count": len(pairs) != len(indices),
        "frame": any(is_other_frame(picture, index, thumbnails) for picture, index in pairs),
        "time": any(abs(index / fps - seconds[index]) > frame_seconds + 1e-6 for _, index in pairs),
    }
    return [name for name, is_wrong in checks.items() if is_wrong]


def faults_in_time(path):
    with multiprocessing.get_context("fork").Pool(1) as pool:
        try:
            return pool.apply_async(faults_of, [path]).get(HANG_SECONDS)
        except multiprocessing.TimeoutError:
            return ["hangs"]
        except av.FFmpegError:
            return ["damaged"]


print(json.dumps({os.path.basename(path): faults_in_time(path) for path in VIDEOS}))
