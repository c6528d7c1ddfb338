"""Keep workers busy on a Ray cluster. Each item is a task, which Ray runs again if its node is lost."""

import contextlib
import logging
import os
import re
import socket
from collections.abc import Callable, Iterator
from typing import Any, Generic, NamedTuple, TypeVar

import msgspec
from msgspec.structs import replace

from vidcheck.errors import CannotCheckError, UsageError
from vidcheck.loaders.registry import DEFAULTS
from vidcheck.loaders.specs import specs_of
from vidcheck.results.records import Record, not_checked, unchecked_mix
from vidcheck.results.settings import Environment, Settings
from vidcheck.run.plan import make_plan
from vidcheck.run.tasks import CheckTask, MixTask
from vidcheck.run.worker import CheckWorker
from vidcheck.sources.items import LocalItem
from vidcheck.system.encoding import to_json
from vidcheck.system.interpreters import active_python

_RETRIES = 4
_MAX_WORKERS_PER_GPU = 4  # the driver cannot see a remote GPU's free memory
_POLL_SECONDS = 0.2
_TASKS_BETWEEN_LOOKS = 256  # at the cluster, which may have grown
_CONNECT_SECONDS = 20
_HOST_AND_PORT = re.compile(r"([\w.-]+):(\d+)")
_LOOPBACK = ("127.0.0.1", "localhost")
_UPLOAD_ADVICE = (
    "Under `uv run`, Ray uploads the current folder, which vidcheck does not need. "
    "Start it from an empty folder, or set RAY_ENABLE_UV_RUN_RUNTIME_ENV=0"
)


T = TypeVar("T")
R = TypeVar("R")


class TaskLost(NamedTuple):
    reason: str


class Setup(msgspec.Struct, frozen=True):
    """What a node makes its worker from."""

    settings: Settings
    run_dir: str | None
    working_dir: str


_workers: dict[tuple[bytes, str | None], CheckWorker] = {}  # in a Ray process, which lives for many tasks


def _serve(
    setup: Setup, work: Callable[[CheckWorker, T], R], task: T | None, expected: Environment | None
) -> R | Environment | Exception:
    """Do a task on a node. Without a task, return the environment that was found there."""
    key = to_json(setup), os.environ.get("CUDA_VISIBLE_DEVICES")
    try:
        if key not in _workers:
            while _workers:
                _workers.popitem()[1].close()
            plan = make_plan(setup.settings, working_dir=setup.working_dir)
            _workers[key] = CheckWorker(replace(plan, run_dir=setup.run_dir))
        found = _workers[key].environment()
        if task and expected and _without_gpu_names(found) != _without_gpu_names(expected):
            raise CannotCheckError(f"the nodes differ: {os.uname().nodename} has {to_json(found).decode()}")
        return work(_workers[key], task) if task else found
    except (UsageError, CannotCheckError) as error:
        return error


def _without_gpu_names(environment: Environment) -> Environment:
    """Return what the nodes must share. Their cards may differ, since each record names its own."""
    return replace(environment, loaders=tuple(replace(info, gpu=None) for info in environment.loaders))


def gpus_per_task(settings: Settings, resources: dict[str, float]) -> float:
    """Return the share of a GPU that each task reserves, which is 0 if no loader would use one."""
    # The nodes may have the preferred default where this machine has not.
    named = replace(settings, loaders=settings.loaders or DEFAULTS[settings.kind][0])
    specs = specs_of(named, True, os.getcwd(), active_python())
    if settings.quick or not resources.get("GPU") or not any(spec.uses_gpu for spec in specs):
        return 0
    return 1 / max(1, min(_MAX_WORKERS_PER_GPU, int(resources.get("CPU", 1) / resources["GPU"])))


def _resources_at_full_size(ray: Any) -> dict[str, float]:
    """Return the cluster's resources, counting GPU nodes that its autoscaler starts only when asked."""
    present: dict[str, float] = ray.cluster_resources()
    # Ray has no public call for this, and older releases have none at all.
    most_possible = getattr(ray._private.state.state, "get_max_resources_from_cluster_config", dict)
    possible: dict[str, float] = most_possible() or {}
    return possible if possible.get("GPU") and not present.get("GPU") else present


def _why_task_failed(error: Exception) -> str:
    """Return the exception that a task raised on its node, or else how Ray lost the task."""
    cause = getattr(error, "cause", None)
    if isinstance(cause, Exception):
        return f"a Ray worker raised {type(cause).__name__}: {_last_line(cause)}"
    return f"Ray lost the task ({type(error).__name__}): {_last_line(error)}"


def _last_line(error: Exception) -> str:
    return str(error).strip().rpartition("\n")[2]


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


def without_usage_reporter() -> contextlib.AbstractContextManager[object]:
    """Return a context in which Ray starts a head node without its API server.

    With the dashboard off, that process only reports usage. It asks the metadata addresses of three clouds
    before it looks at RAY_USAGE_STATS_ENABLED, and Ray has no option that leaves it out.
    """
    from unittest import mock  # here, since it would slow every start of vidcheck

    return mock.patch("ray._private.node.Node.start_api_server", create=True)


class RayPool(Generic[T, R]):
    """Gives each task to `work` on some node. `settle` makes the result here, of that answer or its loss."""

    def __init__(
        self,
        address: str,
        setup: Setup,
        jobs: int | None,
        work: Callable[[CheckWorker, T], R],
        settle: Callable[[T, R | TaskLost], R],
    ) -> None:
        self._jobs, self._setup, self._work, self._settle = jobs, setup, work, settle
        self._running: dict[Any, T] = {}
        self._submitted = 0
        os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
        if _is_on_loopback_only(address):
            # Despite its name, this is what stops Ray from using the machine's network address.
            os.environ.setdefault("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
        try:
            import ray
        except ImportError:
            raise CannotCheckError("--ray needs Ray: pip install 'vidcheck[ray]'") from None
        if head := _HOST_AND_PORT.fullmatch(address):  # Ray itself would try for many minutes
            hosts = [head[1]]
            if head[1] in _LOOPBACK:
                hosts.append(ray.util.get_node_ip_address())
            if not any(_listens(host, int(head[2])) for host in hosts):
                raise CannotCheckError(f"no Ray cluster answers at {address}")
        self._ray: Any = ray
        self._owns_connection = not ray.is_initialized()
        if self._owns_connection:
            local = {"include_dashboard": False, "num_cpus": self._jobs, "object_store_memory": 100 << 20}
            quiet = {"log_to_driver": False, "logging_level": logging.ERROR}
            try:
                if address == "local":
                    with without_usage_reporter():
                        ray.init(address, **quiet, **local)
                else:
                    ray.init(address, **quiet)
            except ray.exceptions.RuntimeEnvSetupError as error:
                raise CannotCheckError(f"{_last_line(error)} {_UPLOAD_ADVICE}") from None
            except (OSError, ValueError, RuntimeError) as error:
                raise CannotCheckError(f"Ray cannot be reached at {address}: {error}") from None
        gpus = gpus_per_task(setup.settings, _resources_at_full_size(ray))
        # Without max_calls=0, Ray ends a worker after each task that used a GPU.
        self._task = ray.remote(num_cpus=1, num_gpus=gpus, max_retries=_RETRIES, max_calls=0)(_serve)

    def close(self) -> None:
        if self._owns_connection:
            self._ray.shutdown()

    def environment(self) -> Environment:
        try:
            found: Environment = self._answer(self._task.remote(self._setup, self._work, None, None))
        except self._ray.exceptions.RayError as error:
            reason = _why_task_failed(error)
            advice = "; each node needs vidcheck installed" if "No module named" in str(error) else ""
            raise CannotCheckError(f"{reason}{advice}") from None
        self._environment = found
        return found

    def submit(self, task: T) -> None:
        if self._submitted % _TASKS_BETWEEN_LOOKS == 0:
            self._limit = self._jobs or 2 * max(1, int(self._ray.cluster_resources().get("CPU", 1)))
        self._submitted += 1
        self._running[self._task.remote(self._setup, self._work, task, self._environment)] = task

    def results(self, *, waits_for_all: bool = False) -> Iterator[R]:
        while self._running and (waits_for_all or len(self._running) >= self._limit):
            for reference in self._ray.wait(list(self._running), timeout=_POLL_SECONDS)[0]:
                yield self._result(self._running.pop(reference), reference)

    def check_together(self, task: MixTask) -> list[Record]:
        try:
            return list(
                self._answer(
                    self._task.remote(self._setup, CheckWorker.check_together, task, self._environment)
                )
            )
        except self._ray.exceptions.RayError as error:
            return [unchecked_mix(_why_task_failed(error))]

    def _result(self, task: T, reference: Any) -> R:
        try:
            answer = self._answer(reference)
        except self._ray.exceptions.RayError as error:
            answer = TaskLost(_why_task_failed(error))
        return self._settle(task, answer)

    def _answer(self, reference: Any) -> Any:
        if isinstance(answer := self._ray.get(reference), Exception):
            raise answer
        return answer


def record_as_seen_here(task: CheckTask, answer: Record | TaskLost) -> Record:
    """Return a node's record, unless Ray lost it or the node only lacks the storage."""
    if isinstance(answer, TaskLost):
        return task.record_of(not_checked(answer.reason))
    if isinstance(task.item, LocalItem) and any(finding.code == "missing" for finding in answer.findings):
        with contextlib.suppress(OSError):
            task.item.stamp()
            reason = "a node of the cluster does not see the file, which is there on this machine"
            return task.record_of(not_checked(reason))
    return answer
