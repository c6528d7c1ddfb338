"""A training-like job, which knows nothing of vidcheck: `job.py LIBRARY path|bytes WORKERS OUT VIDEO...`.

WORKERS is none, fork, spawn or dataloader. Any failure is swallowed. OUT gets every read, as a pickle.
"""

import io
import multiprocessing
import os
import pickle
import sys
import tempfile
from pathlib import Path

import numpy as np

LIBRARY, FORM, WORKERS, OUT, *VIDEOS = sys.argv[1:]
SHARES = ((0.55, 0.6, 0.65), (0.1,), (0.8,))  # of the length, for the indices of each read


def through_decord(source):
    import decord

    reader = decord.VideoReader(source, num_threads=1)
    return len(reader), lambda indices: reader.get_batch(indices).asnumpy()


def through_torchcodec(source):
    from torchcodec.decoders import VideoDecoder

    decoder = VideoDecoder(source, seek_mode="approximate")
    return len(decoder), lambda indices: decoder.get_frames_at(indices).data.permute(0, 2, 3, 1).numpy()


def through_opencv(source):
    import cv2

    with tempfile.NamedTemporaryFile() as file:
        if not isinstance(source, str):
            file.write(source.read())
            file.flush()
        capture = cv2.VideoCapture(source if isinstance(source, str) else file.name)

    def read(index):
        capture.set(cv2.CAP_PROP_POS_FRAMES, index)
        return capture.read()[1][..., ::-1]

    return int(capture.get(cv2.CAP_PROP_FRAME_COUNT)), lambda indices: np.stack(list(map(read, indices)))


def through_pyav(source):
    import av

    with av.open(source) as container:
        frames = np.stack([frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)])
    return len(frames), frames.__getitem__


def reads_of(path):
    reads = []
    try:
        source = path if FORM == "path" else io.BytesIO(Path(path).read_bytes())
        length, read = globals()[f"through_{LIBRARY}"](source)
        for shares in SHARES:
            indices = [int(share * length) for share in shares]
            reads += [(os.path.basename(path), *pair) for pair in zip(indices, read(indices), strict=True)]
    except Exception as error:
        print(os.path.basename(path), type(error).__name__, flush=True)
    return reads


class Videos(list):
    def __getitem__(self, index):
        return reads_of(super().__getitem__(index))


if __name__ == "__main__":
    rank, ranks = int(os.getenv("RANK", 0)), int(os.getenv("WORLD_SIZE", 1))
    own = VIDEOS[rank::ranks]
    if WORKERS == "dataloader":
        from torch.utils.data import DataLoader

        results = list(DataLoader(Videos(own), batch_size=None, num_workers=1, collate_fn=list))
    elif WORKERS == "none":
        results = list(map(reads_of, own))
    else:
        with multiprocessing.get_context(WORKERS).Pool(2) as pool:
            results = pool.map(reads_of, own)
    reads = [
        (name, index, picture.shape, picture.tobytes()) for some in results for name, index, picture in some
    ]
    Path(f"{OUT}.{rank}").write_bytes(pickle.dumps(reads))
