"""A worker's process. It decodes the reference, and supervises the loaders' own processes."""

import contextlib
import dataclasses
import faulthandler
import functools
import sys
import traceback

import av

import vidcheck
from vidcheck.checks.compare.calibration import calibrate
from vidcheck.checks.traits.predictions.targets import forecasts_for
from vidcheck.child.wire import connect
from vidcheck.errors import CannotCheckError, UsageError, told_plainly
from vidcheck.loaders.context import CheckContext
from vidcheck.loaders.facts import LoaderFacts
from vidcheck.loaders.failures import LoaderUnavailableError
from vidcheck.loaders.gpu import SharedGpu
from vidcheck.loaders.option_checks import refuse_bad_options
from vidcheck.loaders.supervisor import LoaderSupervisor
from vidcheck.media.opening import ReportProgress
from vidcheck.results.records import not_checked
from vidcheck.results.settings import Environment
from vidcheck.run.plan import Plan
from vidcheck.run.resume import judging_digest
from vidcheck.run.worker import WorkerLostError, packed, unpacked
from vidcheck.system.heartbeat import Heartbeat


def main() -> None:
    """Answer requests until the parent hangs up. The first starts the loaders, and the rest are tasks."""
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
    """Start and prove the plan's loaders, and return what this worker hands to each task."""
    settings = plan.settings
    gpu = SharedGpu()
    if plan.gpu_names:
        index = worker_number % len(plan.gpu_names)
        gpu = SharedGpu(index, plan.has_exclusive_gpus, plan.gpu_names[index])
    supervisors = [
        LoaderSupervisor(spec, settings, scratch_dir, functools.partial(calibrate, beat=beat), beat, gpu)
        for spec in (() if settings.quick else plan.specs)
    ]
    absent, bad_values = _launch_and_prove(supervisors)
    supervisors = _without_absent_members(supervisors, absent)
    forecasts = forecasts_for(
        settings, plan.specs, [one.facts.info for one in supervisors], plan.other_python
    )
    loaders = [one.facts for one in supervisors] or list(map(LoaderFacts.before_start, plan.specs))
    refuse_bad_options(settings.loader_options, loaders, bool(forecasts), bad_values)
    return CheckContext(settings, supervisors, forecasts, plan.run_dir, beat, gpu.is_exclusive, scratch_dir)


def _launch_and_prove(supervisors: list[LoaderSupervisor]) -> tuple[list[LoaderSupervisor], list[str]]:
    """Let all loaders import at once, and then prove each.

    Returns those that are not installed, and what any of them found wrong with the options' values.
    """
    absent, bad_values = [], []
    for step in (lambda one: one.process.launch(), LoaderSupervisor.prove):
        for supervisor in supervisors:
            if supervisor.facts.info.unavailable:
                continue
            try:
                step(supervisor)
            except LoaderUnavailableError as error:
                if not error.may_pass:  # or else it is tried again for each item
                    supervisor.give_up(str(error))
                if error.is_absent:
                    absent.append(supervisor)
            except UsageError as error:
                bad_values.append(str(error))
    return absent, bad_values


def _without_absent_members(
    supervisors: list[LoaderSupervisor], absent: list[LoaderSupervisor]
) -> list[LoaderSupervisor]:
    """Return the loaders without the absent members of a group such as `all`, unless it has no others."""
    groups_present = {
        (one.spec.group, one.spec.environment) for one in supervisors if one.spec.group and one not in absent
    }
    left_out = [one for one in absent if (one.spec.group, one.spec.environment) in groups_present]
    return [one for one in supervisors if one not in left_out]


def _environment(context: CheckContext) -> Environment:
    return Environment(
        vidcheck_version=vidcheck.__version__,
        judging_digest=judging_digest(),
        pyav_version=av.__version__,
        loaders=tuple(supervisor.facts.info for supervisor in context.supervisors),
        forecasts=tuple(context.forecasts),
    )
