"""Keep lanes busy on a Ray cluster. Each item is a task, which Ray runs again if its node is lost."""

import logging
import os
import re
import socket
from collections.abc import Generator, Iterable, Iterator
from typing import Any, Self

import msgspec

from vidcheck.checking.lane import Lane
from vidcheck.checking.plan import make_plan
from vidcheck.checking.pool import Ready
from vidcheck.errors import CannotCheckError, UsageError
from vidcheck.results.encoding import from_json, to_json
from vidcheck.results.records import Record, not_checked, with_findings
from vidcheck.results.settings import Environment, Settings
from vidcheck.sources.items import Item
from vidcheck.workers.interpreters import active_python
from vidcheck.workers.specs import specs_of

_RETRIES = 4
_MAX_LANES_PER_GPU = 4  # the driver cannot see a remote GPU's free memory
_POLL_SECONDS = 0.2
_CONNECT_SECONDS = 20
_HOST_AND_PORT = re.compile(r"([\w.-]+):(\d+)")
_LOOPBACK = ("127.0.0.1", "localhost")


class _Setup(msgspec.Struct, frozen=True):
    settings: Settings
    run_dir: str | None
    working_dir: str


_lanes: dict[tuple[bytes, str | None], Lane] = {}  # in a Ray worker, which lives for many tasks


def _serve(setup_json: bytes, item_json: bytes | None, environment_json: bytes | None) -> tuple[str, bytes]:
    """Runs on a node. Without an item it answers with what it found there."""
    key = setup_json, os.environ.get("CUDA_VISIBLE_DEVICES")
    try:
        if key not in _lanes:
            while _lanes:
                _lanes.popitem()[1].close()
            setup = from_json(setup_json, _Setup)
            plan = make_plan(setup.settings, working_dir=setup.working_dir)
            _lanes[key] = Lane(msgspec.structs.replace(plan, run_dir=setup.run_dir))
        found = to_json(_lanes[key].environment())
        if item_json is None:
            return "answer", found
        if found != environment_json:
            raise CannotCheckError(f"the nodes differ: {os.uname().nodename} has {found.decode()}")
        return "answer", to_json(_lanes[key].check(from_json(item_json, Item)))
    except (UsageError, CannotCheckError) as error:
        return "usage" if isinstance(error, UsageError) else "machine", os.fsencode(str(error))


def gpus_per_task(settings: Settings, resources: dict[str, float]) -> float:
    specs = specs_of(
        msgspec.structs.replace(settings, loaders=settings.loaders or ("dali",)),
        True,
        os.getcwd(),
        active_python(),
    )
    if (
        settings.quick
        or not resources.get("GPU")
        or not any(s.device == "gpu" and not s.unavailable for s in specs)
    ):
        return 0
    return 1 / max(1, min(_MAX_LANES_PER_GPU, int(resources.get("CPU", 1) / resources["GPU"])))


def _listens(host: str, port: int) -> bool:
    try:
        socket.create_connection((host, port), _CONNECT_SECONDS).close()
    except (OSError, OverflowError):
        return False
    return True


def _is_on_loopback_only(address: str) -> bool:
    head = _HOST_AND_PORT.fullmatch(address)
    if head is None or head[1] not in _LOOPBACK:
        return address == "local"
    # Only a server that listens on every address also answers on the second one.
    return _listens("127.0.0.1", int(head[2])) and not _listens("127.0.0.2", int(head[2]))


class RayPool:
    def __init__(self, address: str, settings: Settings, run_dir: str | None, jobs: int | None) -> None:
        self._address, self._settings, self._jobs = address, settings, jobs
        self._setup = to_json(_Setup(settings, run_dir, os.getcwd()))
        self._environment: bytes | None = None

    def __enter__(self) -> Self:
        os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
        if _is_on_loopback_only(self._address):
            # Despite its name, this is what stops Ray from using the machine's network address.
            os.environ.setdefault("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
        try:
            import ray
        except ImportError:
            raise CannotCheckError("--ray needs Ray: pip install 'vidcheck[ray]'") from None
        if head := _HOST_AND_PORT.fullmatch(self._address):  # Ray itself would try for many minutes
            hosts = [head[1], *[ray.util.get_node_ip_address()] * (head[1] in _LOOPBACK)]
            if not any(_listens(host, int(head[2])) for host in hosts):
                raise CannotCheckError(f"no Ray cluster answers at {self._address}")
        self._ray: Any = ray
        self._owns_connection = not ray.is_initialized()
        if self._owns_connection:
            local = {"include_dashboard": False, "num_cpus": self._jobs, "object_store_memory": 100 << 20}
            quiet = {"log_to_driver": False, "logging_level": logging.ERROR}
            try:
                ray.init(self._address, **quiet, **(local if self._address == "local" else {}))
            except (OSError, ValueError, RuntimeError) as error:
                raise CannotCheckError(f"Ray cannot be reached at {self._address}: {error}") from None
        gpus = gpus_per_task(self._settings, ray.cluster_resources())
        # Without max_calls=0, Ray ends a worker after each task that used a GPU.
        self._task = ray.remote(num_cpus=1, num_gpus=gpus, max_retries=_RETRIES, max_calls=0)(_serve)
        return self

    def __exit__(self, *_: object) -> None:
        if self._owns_connection:
            self._ray.shutdown()

    def environment(self) -> Environment:
        try:
            self._environment = self._answer(self._task.remote(self._setup, None, None))
        except self._ray.exceptions.RayError as error:
            reason = str(error).strip().splitlines()[-1]
            raise CannotCheckError(
                f"a Ray worker failed; each node needs vidcheck installed: {reason}"
            ) from None
        return from_json(self._environment, Environment)

    def check(self, tasks: Iterable[Item | Ready[Record]]) -> Generator[Record, None, None]:
        running: dict[Any, Item] = {}
        limit = self._limit()
        for number, task in enumerate(tasks, 1):
            if isinstance(task, Ready):
                yield task.result
                continue
            running[self._task.remote(self._setup, to_json(task), self._environment)] = task
            limit = limit if number % 256 else self._limit()  # the cluster may have grown
            while len(running) >= limit:
                yield from self._finished(running)
        while running:
            yield from self._finished(running)

    def _limit(self) -> int:
        return self._jobs or 2 * max(1, int(self._ray.cluster_resources().get("CPU", 1)))

    def _finished(self, running: dict[Any, Item]) -> Iterator[Record]:
        for reference in self._ray.wait(list(running), timeout=_POLL_SECONDS)[0]:
            item = running.pop(reference)
            try:
                record = from_json(self._answer(reference), Record)
                if not any(finding.code == "missing" for finding in record.findings) or not os.path.exists(
                    item.path
                ):
                    yield record
                    continue
                reason = "a node of the cluster does not see the file, which is there on this machine"
            except self._ray.exceptions.RayError as error:
                reason = f"Ray lost the task again and again: {type(error).__name__}"
            yield with_findings(Record(path=item.name, status="unchecked"), [not_checked(reason)])

    def _answer(self, reference: Any) -> bytes:
        kind, data = self._ray.get(reference)
        if kind != "answer":
            raise (UsageError if kind == "usage" else CannotCheckError)(os.fsdecode(data))
        return bytes(data)
