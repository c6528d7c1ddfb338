"""A worker's process. It decodes the reference, and supervises the loaders' own processes."""

import contextlib
import dataclasses
import faulthandler
import functools
import sys
import traceback

import av
from msgspec.structs import replace

import vidcheck
from vidcheck.child.wire import connect
from vidcheck.compare.calibration import calibrate
from vidcheck.errors import CannotCheckError, UsageError, told_plainly
from vidcheck.loaders.client import LoaderClient, LoaderUnavailableError
from vidcheck.loaders.context import CheckContext
from vidcheck.loaders.gpu import SharedGpu
from vidcheck.machine.heartbeat import Heartbeat
from vidcheck.media.opening import ReportProgress
from vidcheck.results.records import not_checked
from vidcheck.results.settings import Environment
from vidcheck.run.plan import Plan
from vidcheck.run.worker import WorkerLostError, packed, unpacked
from vidcheck.traits.forecast import FORECAST_OPTIONS, forecasts_for


def main() -> None:
    """The first request starts the loaders, and each later one is a task."""
    faulthandler.enable()
    channel, heartbeat = connect(int(sys.argv[1])), Heartbeat(int(sys.argv[2]))
    context, answer = None, object()
    with contextlib.suppress(EOFError):
        while True:
            request = channel.receive()
            try:
                if context is None:
                    context = start_loaders(heartbeat.beat, *unpacked(request))
                    context = dataclasses.replace(
                        context, show_step=heartbeat.show_step, has_spare_core=heartbeat.has_spare_core
                    )
                    answer = _environment(context)
                else:
                    task, arguments, keywords = unpacked(request)
                    answer = task(context, *arguments, **keywords)
            except (UsageError, CannotCheckError) as error:
                answer = error
            except (OSError, MemoryError) as error:
                answer = WorkerLostError(not_checked(f"the machine failed: {told_plainly(error)}"))
            except Exception as error:
                fault = (
                    f"{type(error).__name__} in {traceback.extract_tb(error.__traceback__)[-1].name}: {error}"
                )
                answer = WorkerLostError(
                    not_checked(f"vidcheck itself failed on it, which is a bug: {fault}")
                )
            channel.send(packed(answer))


def start_loaders(beat: ReportProgress, plan: Plan, worker_number: int, scratch_dir: str) -> CheckContext:
    settings = plan.settings
    gpu = SharedGpu(worker_number % max(1, len(plan.gpu_free_bytes)), plan.has_exclusive_gpus)
    clients = [
        LoaderClient(spec, settings, scratch_dir, functools.partial(calibrate, beat=beat), beat, gpu)
        for spec in (() if settings.quick else plan.specs)
    ]
    absent = []
    for step in (LoaderClient.launch, LoaderClient.prove):
        for client in (client for client in clients if not client.info.unavailable):
            try:
                step(client)
            except LoaderUnavailableError as error:
                if error.may_pass:
                    continue  # it is tried again for each item
                client.info = replace(client.info, unavailable=str(error))
                if error.is_absent and client.spec.group:
                    absent.append(client)
    # A group gives those of its members that are there, but never silently nothing.
    present = {(client.spec.group, client.spec.environment) for client in clients if client not in absent}
    clients = [c for c in clients if c not in absent or (c.spec.group, c.spec.environment) not in present]
    forecasts = forecasts_for(settings, plan.specs, [client.info for client in clients], plan.other_python)
    context = CheckContext(settings, clients, forecasts, plan.run_dir, beat, gpu.is_exclusive, scratch_dir)
    _refuse_unused_options(context)
    return context


def _refuse_unused_options(context: CheckContext) -> None:
    """A mistyped option must not pass for one that was checked."""
    features = [client.features for client in context.clients if client.features]
    if not features or len(features) < len(context.clients):
        return
    used = {option for known in features for option in known.options}
    used.update(FORECAST_OPTIONS if context.forecasts else ())
    if unused := [option for option in context.settings.loader_options if option not in used]:
        names = ", ".join(client.spec.id for client in context.clients)
        raise UsageError(f"no loader of this run ({names}) has the option {unused[0]}")


def _environment(context: CheckContext) -> Environment:
    return Environment(
        vidcheck_version=vidcheck.__version__,
        pyav_version=av.__version__,
        loaders=tuple(client.info for client in context.clients),
        forecasts=tuple(context.forecasts),
    )
