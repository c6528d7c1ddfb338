"""The process behind a lane. It decodes the reference, and supervises the loaders' own processes."""

import faulthandler
import importlib
import sys
import traceback
from typing import Any

import av
import msgspec

import vidcheck
from vidcheck.checking.frame_folder import check_folder
from vidcheck.checking.loader_session import LoaderSession, LoaderUnavailableError
from vidcheck.checking.plan import Plan
from vidcheck.checking.video import VideoChecker
from vidcheck.errors import CannotCheckError, UsageError
from vidcheck.judging.forecast import FORECAST_LOADER, NEWEST_KNOWN_DALI
from vidcheck.loaders.wire import connect
from vidcheck.results.encoding import from_builtins
from vidcheck.results.settings import Environment, Forecast
from vidcheck.sources.items import Item
from vidcheck.workers.loader_process import LoaderFailedError
from vidcheck.workers.pulse import Pulse
from vidcheck.workers.specs import installed_dali_version


def main() -> None:
    faulthandler.enable()
    channel, pulse = connect(int(sys.argv[1])), Pulse(int(sys.argv[2]))
    checker = None
    try:
        while True:
            request = channel.receive()
            try:
                if checker is None:
                    checker = _start(
                        from_builtins(request["plan"], Plan), request["lane"], request["scratch"], pulse
                    )
                    answer: object = _environment(checker)
                else:
                    module, _, name = request["task"].partition(":")
                    task = getattr(importlib.import_module(module), name)
                    answer = task(checker, from_builtins(request["item"], Item), **request["arguments"])
                reply: dict[str, Any] = {"answer": msgspec.to_builtins(answer)}
            except (UsageError, CannotCheckError) as error:
                reply = {"refusal": str(error), "is_usage": isinstance(error, UsageError)}
            except Exception as error:
                place = traceback.extract_tb(error.__traceback__)[-1]
                reply = {"fault": f"{type(error).__name__} in {place.name}: {error}"}
            channel.send(reply)
    except EOFError:
        return


def _start(plan: Plan, lane_number: int, scratch_dir: str, pulse: Pulse) -> VideoChecker:
    gpu_index = lane_number % max(1, len(plan.gpu_free_bytes))
    specs = () if plan.settings.quick else plan.specs
    sessions = [LoaderSession(spec, plan.settings, gpu_index, scratch_dir, pulse) for spec in specs]
    absent = []
    for step in (LoaderSession.launch, LoaderSession.prove):
        for session in (session for session in sessions if not session.info.unavailable):
            try:
                step(session)
            except (LoaderUnavailableError, LoaderFailedError) as error:
                reason = error.text if isinstance(error, LoaderFailedError) else str(error)
                session.info = msgspec.structs.replace(session.info, unavailable=reason)
                if isinstance(error, LoaderUnavailableError) and error.is_absent and session.spec.group:
                    absent.append(session)
    # A group gives those of its members that are there, but never silently nothing.
    present = {
        (session.spec.group, session.spec.environment) for session in sessions if session not in absent
    }
    sessions = [s for s in sessions if s not in absent or (s.spec.group, s.spec.environment) not in present]
    forecasts = [] if plan.settings.frame_folders else _forecasts(plan, sessions)
    _refuse_unused_options(plan, sessions, bool(forecasts))
    return VideoChecker(plan.settings, sessions, forecasts, plan.run_dir, pulse.beat)


def _forecasts(plan: Plan, sessions: list[LoaderSession]) -> list[Forecast]:
    """One for each DALI in the run whose legacy reader does not really run."""
    really_run = {
        s.info.version for s in sessions if s.spec.name == FORECAST_LOADER and not s.info.unavailable
    }
    found = {session.spec.id: session.info.version for session in sessions}
    here = installed_dali_version(plan.other_python) or NEWEST_KNOWN_DALI
    versions: dict[str | None, str] = {}
    if plan.settings.forecast_dali:
        versions[None] = plan.settings.forecast_dali
    elif not plan.settings.loaders and not any(spec.name.startswith("dali") for spec in plan.specs):
        versions[None] = here
    else:
        for spec in (spec for spec in plan.specs if spec.name.startswith("dali")):
            versions[spec.environment] = found.get(spec.id) or spec.version_to_install or here
    return [
        Forecast(FORECAST_LOADER + (f"@{environment}" if environment else ""), version)
        for environment, version in versions.items()
        if version not in really_run
    ]


def _refuse_unused_options(plan: Plan, sessions: list[LoaderSession], has_forecast: bool) -> None:
    """A mistyped option must not pass for one that was checked."""
    if any(not session.features for session in sessions):
        return
    used = {option for session in sessions for option in session.features["options"]}
    used |= {"skip_vfr_check", "pad_sequences", "step"} if has_forecast else set()
    if sessions and (unused := [option for option in plan.settings.loader_options if option not in used]):
        names = ", ".join(session.spec.id for session in sessions)
        raise UsageError(f"no loader of this run ({names}) has the option {unused[0]}")


def _environment(checker: VideoChecker) -> Environment:
    return Environment(
        vidcheck_version=vidcheck.__version__,
        pyav_version=av.__version__,
        loaders=tuple(session.info for session in checker.sessions),
        forecasts=tuple(checker.forecasts),
    )


def check_item(checker: VideoChecker, item: Item) -> object:
    return check_folder(checker, item) if checker.settings.frame_folders else checker.check(item)[0]
