"""The dataset worker: runs the user's factory, and fetches samples from what it returns."""

from __future__ import annotations

import faulthandler
import functools
import importlib
import itertools
import os
import signal
import sys
from typing import Any, Callable, Iterator, Sequence

from ..adapters.contract import BadOptionError
from ..inventory import is_installed
from ..user import import_target, is_library
from ..watching.hooks import install as install_recorder
from ..watching.log import LOG
from ..wire import Channel, connect
from .bare_pipeline import Epoch, is_pipeline
from .batching import Batch, Batching
from .forks import Forks
from .samples import describe_exception, leaves, random_state, seed_everything, summarise
from .spooling import spool_batches

_MAX_FILES = 20


class DatasetServer:
    """The server answers each request with any number of events, and then with `done` or `error`."""

    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self._files_left = 0

    def serve(self) -> None:
        while True:
            request = self._channel.receive()
            try:
                reply = {"event": "done", **(getattr(self, request.pop("op"))(**request) or {})}
            except (Exception, SystemExit) as error:
                reply = {
                    "event": "error",
                    "usage_error": str(error) if isinstance(error, BadOptionError) else None,
                    **describe_exception(error),
                }
            self._channel.send(reply)

    def start(self, target: str, is_swept: bool) -> dict[str, Any]:
        self._make_dataset(target)
        is_loader = self._loader is not None
        length = len(self._dataset) if self._is_indexed else 0
        # Asking a sampler for its batches may use it up, so a pipeline that is to be compared is left alone.
        self._batching = Batching(self._loader if is_swept and self._is_indexed else None, length)
        self._has_own_collate = is_loader and not _has_torchs_collate(self._loader)
        self._watch_files()
        return {
            "length": len(self._batching.keys) if self._is_indexed else None,
            "has_own_keys": isinstance(self._batching.keys, list),
            "is_loader": is_loader,
            "is_batched": self._is_batched,
            "collates": self._batching.pairs_any_samples,
            "has_torch": "torch" in sys.modules,
        }

    def fetch(self, index: int, seed: int) -> None:
        self.observe(index, seed, lambda: self.read_sample(index))

    def iterate(self, limit: int | None) -> None:
        stream = iter(self._made)
        for position in itertools.islice(itertools.count(), limit):
            fetched = self.observe(position, None, lambda: next(stream))
            if not fetched:
                return

    def fetch_in_workers(self, indices: list[int], seeds: list[int]) -> None:
        from torch.utils.data import DataLoader

        forks = Forks()
        loader = DataLoader(
            _ObservedDataset(self, self._dataset, dict(zip(indices, seeds))),
            batch_size=None,
            sampler=list(self._batching.batches(indices)),
            num_workers=max(2, getattr(self._loader, "num_workers", 0)),
            worker_init_fn=getattr(self._loader, "worker_init_fn", None),
            multiprocessing_context=forks,
        )
        forks.drain(loader, lambda deaths: self._channel.send({"event": "died", "deaths": deaths}))

    def collate(self, indices: list[int], seeds: list[int]) -> None:
        samples = []
        for index, seed in zip(indices, seeds):
            seed_everything(seed)
            samples.append(self.read_sample(index))
        self.collate_samples(samples)

    def spool(self, descriptor: int, limit: int | None, budget_bytes: int) -> None:
        indexed = self._is_indexed and self._loader is None
        items = (self._dataset[index] for index in range(len(self._dataset))) if indexed else self._made
        seed_everything(0)
        spool_batches(
            itertools.islice(items, limit), self._is_batched, descriptor, budget_bytes, self._channel.send
        )

    def read_sample(self, index: int) -> Any:
        return self._dataset[self._batching.keys[index]]

    def collate_samples(self, samples: list[Any]) -> Any:
        if self._loader is not None and self._is_batched:
            return self._loader.collate_fn(samples)
        from torch.utils.data.dataloader import default_collate

        return default_collate(samples)

    def observe_batch(self, indices: list[int], samples: list[Any]) -> None:
        """Collate a batch and, if that fails, report which of its samples are to blame.

        Where some samples fail even in a batch of their own, the others are not to blame.
        """
        collated = self.observe(indices[0], 0, lambda: self.collate_samples(samples), indices)
        if collated:
            return
        failing = []
        for index, sample in zip(indices, samples):
            try:
                self.collate_samples([sample] * len(samples))
            except Exception:
                failing.append(index)
        self._channel.send({"event": "blamed", "batch": indices, "indices": failing or indices})

    def observe(
        self, index: int, seed: int | None, get: Callable[[], Any], batch: Sequence[int] = ()
    ) -> list[Any]:
        """Get one sample and report on it. Return it in a list, which is empty if it failed."""
        # Forked workers come here too, so each event names its process.
        self._channel.send({"event": "began", "index": index, "batch": batch, "pid": os.getpid()})
        if seed is not None:
            seed_everything(seed)
        state, self._files_left = random_state(), _MAX_FILES
        samples, report, LOG.sample = [], {}, index
        try:
            samples.append(get())
        except (Exception, SystemExit) as error:
            if isinstance(error, StopIteration) and seed is None:
                return []
            report = {"failure": describe_exception(error)}
        finally:
            self._files_left, LOG.sample = 0, None
        if not report:
            report = summarise(samples[0], self._has_own_collate)
        self._channel.send(
            {"event": "sample", "pid": os.getpid(), "is_random": random_state() != state, **report}
        )
        return samples

    def _make_dataset(self, target: str) -> None:
        """Call the user's factory, and learn whether it gives a DataLoader, a dataset or an iterable."""
        install_recorder()
        factory = import_target(target)[1]
        if is_installed("torch"):
            importlib.import_module("torch.utils.data")  # now, and not within a sample's deadline
        seed_everything(0)  # so that every worker builds the same split
        made = factory() if callable(factory) else factory
        if is_pipeline(made):
            made = Epoch(made)
        self._made: Any = made
        is_loader = hasattr(made, "dataset") and hasattr(made, "collate_fn")
        self._loader: Any = made if is_loader else None
        self._dataset: Any = made.dataset if is_loader else made
        is_stream = any(kind.__name__ == "IterableDataset" for kind in type(self._dataset).__mro__)
        self._is_indexed: bool = not is_stream and all(
            hasattr(self._dataset, name) for name in ("__getitem__", "__len__")
        )
        if not self._is_indexed and not hasattr(made, "__iter__"):
            raise BadOptionError(
                f"{target} gives a {type(made).__name__}, which is neither a dataset nor iterable"
            )
        if is_loader:
            self._is_batched: bool = made.batch_sampler is not None
        else:
            self._is_batched = not (self._is_indexed or is_stream)

    def _watch_files(self) -> None:
        def note(path: object) -> None:
            if self._files_left and isinstance(path, (str, bytes, os.PathLike)):
                name = os.fsdecode(path)
                if not is_library(name) and not name.endswith((".py", ".pyc")):
                    self._files_left -= 1
                    self._channel.send({"event": "opened", "pid": os.getpid(), "path": name})

        sys.addaudithook(lambda event, arguments: note(arguments[0]) if event == "open" else None)
        if "cv2" in sys.modules:  # it opens files natively, and gives None for a bad one
            cv2: Any = sys.modules["cv2"]
            imread = cv2.imread

            @functools.wraps(imread)
            def noting_imread(filename: object, *others: Any, **options: Any) -> Any:
                note(filename)
                return imread(filename, *others, **options)

            cv2.imread = noting_imread


class _ObservedDataset:
    """The dataset's stand-in in a DataLoader's workers, also for a `worker_init_fn` that changes it."""

    def __init__(self, server: DatasetServer, dataset: Any, seeds: dict[int, int]) -> None:
        vars(self).update(_server=server, _wrapped=dataset, _seeds=seeds)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._wrapped, name)

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(self._wrapped, name, value)

    def __getitem__(self, batch: Batch) -> Any:
        server, samples = self._server, []
        for index in batch.indices:
            samples += server.observe(index, self._seeds[index], functools.partial(server.read_sample, index))
        if batch.is_collated and len(samples) == len(batch.indices):
            server.observe_batch(batch.indices, samples)
        # The tensors cross through shared memory, as in training, since that is where a bus error comes from.
        return list(_find_tensors(samples))


def _has_torchs_collate(loader: Any) -> bool:
    return bool(getattr(loader.collate_fn, "__module__", "").startswith("torch."))


def _find_tensors(samples: list[Any]) -> Iterator[Any]:
    return (value.detach() for _, value in leaves(samples) if hasattr(value, "detach") and not value.is_cuda)


def main() -> None:
    faulthandler.enable()
    faulthandler.register(signal.SIGUSR1, all_threads=False)  # how the supervisor learns where a hang is
    channel = connect(int(sys.argv[1]))
    del sys.argv[1:]  # a user's module may parse arguments as it is imported
    try:
        DatasetServer(channel).serve()
    except EOFError:
        return
