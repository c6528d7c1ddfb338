"""Datasets and pipelines with the faults that people report."""

import mmap
import multiprocessing.reduction
import os
import random
import signal
import tempfile
import time
import weakref

import cv2
import numpy as np
import torch
from torch.utils.data import DataLoader, Dataset, get_worker_info

FILES = os.environ.get("FILES", "")


class Faulty(Dataset):
    def __len__(self):
        return 16

    def __getitem__(self, index):
        image = torch.full((3, 8, 8), float(index))
        if index == 1:
            print("loading the odd one")
            try:
                image = cv2.imread(os.path.join(FILES, "bad.png")).astype(np.float32)
            except AttributeError as error:
                raise RuntimeError("could not load") from error
        if index == 2 and random.random() < 0.3:
            raise ValueError("empty crop")
        if index == 3 and get_worker_info() is not None:
            raise OSError("the handle was forked")
        if index == 4:
            image = (image - image.mean()) / image.std()
        if index == 5:
            image = image[:, 9:]
        if index == 6:
            image = image[:1]
        if index == 7:
            with open(os.path.join(FILES, "bad.png")):
                time.sleep(1000)
        if index == 8 or (index == 9 and get_worker_info() is not None):
            with tempfile.TemporaryFile() as file:
                file.truncate(4096)
                mapped = mmap.mmap(file.fileno(), 4096)
                file.truncate(0)
                mapped[0]
        return {"image": image, "label": index}


class DiesHandingOver(Dataset):
    """One worker fails to pass sample 0's tensor and dies in sample 2. The other is then in sample 1."""

    def __len__(self):
        return 4

    def __getitem__(self, index):
        if get_worker_info() is not None:
            if index == 0:
                multiprocessing.reduction.send_handle = lambda *_: None
            time.sleep([0.2, 1, 0.1, 0][index])
            if index == 2:
                os.kill(os.getpid(), getattr(signal, os.environ["DEATH"]))
        return torch.ones(2)


class DiesUnnoticed(Dataset):
    """A worker dies while the main process is in a destructor, which swallows torch's exception."""

    def __len__(self):
        return 1

    def __getitem__(self, index):
        if get_worker_info() is not None:
            if os.getppid() == self.main_pid:  # an orphan's parent is somebody else's process
                os.kill(self.main_pid, signal.SIGUSR2)
            time.sleep(0.2)
            os.kill(os.getpid(), signal.SIGSEGV)
        return torch.ones(2)

    def __init__(self):
        self.main_pid = os.getpid()
        signal.signal(signal.SIGUSR2, lambda *_: weakref.finalize(set(), time.sleep, 2))


class Ragged(Dataset):
    def __len__(self):
        return 6

    def __getitem__(self, index):
        return torch.rand(index + 1, 4), "name"


def ragged_with_own_collate():
    return DataLoader(Ragged(), batch_size=2, collate_fn=list)


class SharesFile(Dataset):
    def __init__(self):
        self.descriptor = os.open(__file__, os.O_RDONLY)

    def __len__(self):
        return 8

    def __getitem__(self, index):
        os.lseek(self.descriptor, 100 * index, os.SEEK_SET)
        time.sleep(0.1)
        return torch.tensor(list(os.read(self.descriptor, 20)))


def stream():
    yield from (torch.zeros(2) for _ in range(3))
    raise KeyError("shard 2")


def broken():
    raise FileNotFoundError("annotations.json")


def _images():
    paths = sorted(name for name in os.listdir(FILES) if name[0].isdigit())
    return [
        (cv2.imread(os.path.join(FILES, name))[..., ::-1].copy(), label) for label, name in enumerate(paths)
    ]


def plain():
    return DataLoader(_images(), batch_size=4)


def torch_style():
    turned = [(torch.from_numpy(image).permute(2, 0, 1).flip(0) / 255, label) for image, label in _images()]
    return DataLoader(turned, batch_size=4, shuffle=True)


def stuck_on_the_first():
    return DataLoader([_images()[0]] * len(_images()), batch_size=4)


def one_spoiled():
    images = _images()
    images[6][0][:20] //= 2
    return DataLoader(images, batch_size=4)


def _dali(policy):
    from nvidia.dali import fn, pipeline_def
    from nvidia.dali.plugin.pytorch import DALIGenericIterator, LastBatchPolicy

    @pipeline_def(batch_size=4, num_threads=1, device_id=None)
    def pipeline():
        paths = sorted(os.path.join(FILES, name) for name in os.listdir(FILES) if name[0].isdigit())
        encoded, labels = fn.readers.file(files=paths, pad_last_batch=True, name="reader")
        return fn.decoders.image(encoded), labels

    policy = getattr(LastBatchPolicy, policy)
    return DALIGenericIterator(pipeline(), ["data", "label"], reader_name="reader", last_batch_policy=policy)


def dali_partial():
    return _dali("PARTIAL")


def dali_fill():
    return _dali("FILL")


def dali_drop():
    return _dali("DROP")


def _stall():
    open(os.environ["STALL_MARKER"], "w").close()
    time.sleep(1000)


class StallsAlone(Dataset):
    def __len__(self):
        return 4

    def __getitem__(self, index):
        return _stall() if index == 3 else torch.zeros(2)


def stalls_after_a_nan():
    yield from (torch.zeros(2), torch.tensor([0.0, float("nan")]))
    time.sleep(1)  # so that both have been heard of
    _stall()


def captioned():
    return [(image, f"clip {label}") for image, label in _images()]


def captioned_batches():
    return DataLoader([{"text": text, "image": image} for image, text in captioned()], 4, shuffle=True)


def one_miscaptioned():
    return [(image, text.replace("7", "8")) for image, text in captioned()]


def with_objects():
    return [(image, object()) for image, _ in _images()]


class Made(Dataset):
    def __init__(self, make):
        self.make = make

    def __len__(self):
        return 8

    def __getitem__(self, key):
        return self.make(key)


def label_out_of_range():
    def collate(labels):
        return torch.nn.functional.one_hot(torch.tensor(labels), 7)

    return DataLoader(Made(int), batch_size=4, collate_fn=collate)


def collate_divides_by_zero():
    return DataLoader(Made(float), batch_size=2, collate_fn=lambda batch: torch.tensor(batch) / min(batch))


def one_flipped():
    return Made(lambda index: np.ones((4, 4))[:, :: -1 if index == 3 else 1])


def bucketed_detections():
    def make(key):
        index, side = key
        return torch.ones(side, side), torch.ones(index, 4), torch.full((3, 3), -torch.inf).triu(1)

    def collate(samples):
        return torch.stack([sample[0] for sample in samples]), [sample[1:] for sample in samples]

    return DataLoader(Made(make), batch_sampler=[[(0, 2), (1, 2)], [(2, 3), (3, 3)]], collate_fn=collate)


def own_generator():
    generator = np.random.default_rng(0)
    return Made(lambda index: 1 / int(index != 3 or generator.random() < 0.8))


def numbered_frames(shift=0):
    return [(image, label, np.arange(4) + 50_000 * label + shift) for image, label in _images()]


def misnumbered_frames():
    return numbered_frames(1)


def as_tuples():
    return [(image, label, label + 100) for image, label in _images()]


def as_dicts():
    return [{"video": image, "label": label, "index": index} for image, label, index in as_tuples()]
