"""What people write for themselves: both decoders into lists, MD5 and float64 PSNR, in order only."""

import hashlib
import sys
from pathlib import Path

import av
import numpy as np
from nvidia.dali import Pipeline, fn


def compare(path: Path) -> tuple[int, float]:
    with av.open(str(path)) as container:
        expected = [frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)]
    with (pipeline := Pipeline(batch_size=1, num_threads=1, device_id=None)):
        arguments = {"filenames": [str(path)], "sequence_length": 16, "pad_mode": "constant"}
        pipeline.set_outputs(fn.experimental.readers.video(device="cpu", name="reader", **arguments))
    pipeline.build()
    delivered = [
        frame for _ in range(pipeline.epoch_size("reader")) for frame in np.array(pipeline.run()[0][0])
    ]
    equal, worst_db = 0, np.inf
    for first, second in zip(expected, delivered, strict=False):
        equal += hashlib.md5(first.tobytes()).digest() == hashlib.md5(second.tobytes()).digest()
        error = np.mean((first.astype(np.float64) - second.astype(np.float64)) ** 2)
        worst_db = min(worst_db, 10 * np.log10(255**2 / max(error, 1e-12)))
    return equal, worst_db


if __name__ == "__main__":
    for video in sorted(Path(sys.argv[1]).iterdir()):
        print(video.name, *compare(video))
