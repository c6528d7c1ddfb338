"""Reads videos with nothing but DALI: `bare_dali.py OPERATOR DEVICE OUT.npz VIDEO...`.

It stores each video's frames in order, as far as they come, and the first frame of each clip after a seek.
"""

import contextlib
import os
import sys

import numpy as np
from nvidia.dali import Pipeline, fn

operator, device, out, *videos = sys.argv[1:]
reader = fn.readers.video if operator == "dali-reader" else fn.experimental.readers.video


def first_frames(video, length, step):
    pipeline = Pipeline(1, 1, 0 if device == "gpu" else None, exec_async=False, exec_pipelined=False)
    with pipeline:
        pipeline.set_outputs(
            reader(device=device, filenames=[video], sequence_length=length, step=step, name="r")
        )
    pipeline.build()
    clips = []
    with contextlib.suppress(RuntimeError):
        for _ in range(pipeline.epoch_size("r")):
            (batch,) = pipeline.run()
            clips.append(np.array((batch.as_cpu() if device == "gpu" else batch)[0]))
    return np.concatenate(clips) if clips else np.zeros((0, 1, 1, 3), np.uint8)


arrays = {}
for video in videos:
    name = os.path.basename(video)
    arrays[name], arrays[f"{name} seeks"] = first_frames(video, 2, 2), first_frames(video, 1, 25)
np.savez(out, **arrays)
