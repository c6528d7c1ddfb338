"""Settle, before any worker starts, which loaders a run uses and where."""

import functools
import os
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import msgspec

from vidcheck.errors import CannotCheckError
from vidcheck.loaders.diagnoses import in_one_line, reasons_for_no_gpu
from vidcheck.loaders.environments import InstallError, interpreter_with, requirements_of
from vidcheck.loaders.gpu import BYTES_PER_LOADER
from vidcheck.loaders.registry import DEFAULTS, LOADERS
from vidcheck.loaders.specs import NO_GPU, LoaderSpec, specs_of
from vidcheck.results.manifests import Manifest
from vidcheck.results.settings import Settings
from vidcheck.system.driver import Driver, find_driver
from vidcheck.system.interpreters import active_python
from vidcheck.system.resources import usable_cpus, usable_memory_bytes, worker_memory_limit_bytes

Say = Callable[[str], None]  # told what takes a while

# What a worker or a loader is taken to need, with its libraries and some pictures at 1080p.
_BYTES_PER_PROCESS = 512 << 20


class Plan(msgspec.Struct, frozen=True, kw_only=True):
    settings: Settings
    specs: tuple[LoaderSpec, ...]
    gpu_free_bytes: tuple[int, ...] = ()
    gpu_names: tuple[str, ...] = ()
    has_exclusive_gpus: bool = False
    other_python: str | None = None  # runs the loaders that vidcheck's own environment lacks
    run_dir: str | None = None

    def jobs(self, asked: int | None) -> int:
        """Return how many workers to run: as many as were asked for, or as the machine can carry."""
        processes = 1 if self.settings.quick else 1 + sum(not spec.unavailable for spec in self.specs)
        carried = max(1, int(min(usable_cpus(), usable_memory_bytes() / (processes * _BYTES_PER_PROCESS))))
        gpu_loaders = sum(spec.uses_gpu for spec in self.specs)
        if self.settings.quick or not gpu_loaders:
            return asked or carried
        gpus = len(self.gpu_free_bytes)
        if self.has_exclusive_gpus:
            return min(asked or carried, gpus)
        # Jobs take the GPUs in turn, so the fullest one sets the bound.
        per_gpu = min(self.gpu_free_bytes) // (gpu_loaders * BYTES_PER_LOADER)
        return asked or max(1, min(carried, per_gpu * gpus))


def make_plan(
    settings: Settings,
    say: Say = lambda _: None,
    working_dir: str | None = None,
    other_python: str | None = None,
) -> Plan:
    """Find each loader's device and environment. Raises UsageError or CannotCheckError."""
    worker_memory_limit_bytes()
    working_dir = working_dir or os.getcwd()
    other_python = other_python or active_python()
    specs = specs_of(settings, True, working_dir, other_python)
    wants_gpu = not settings.quick and any(spec.uses_gpu for spec in specs)
    driver = find_driver() if wants_gpu else Driver()
    if driver.probe_failure:
        raise CannotCheckError(f"the NVIDIA driver {driver.probe_failure}; --device cpu checks without it")
    if not driver.gpus:
        specs = [
            _with_reason_for_no_gpu(spec, driver)
            for spec in specs_of(settings, False, working_dir, other_python)
        ]
    if not settings.quick:
        specs = _with_environments(specs, driver.cuda_version // 1000 or None, say)
    if has_exclusive_gpus := any(gpu.is_exclusive for gpu in driver.gpus):
        say("A GPU is in exclusive-process mode, so each GPU gets one job, and the loaders take turns.")
    return Plan(
        has_exclusive_gpus=has_exclusive_gpus,
        settings=settings,
        specs=tuple(specs),
        other_python=other_python,
        gpu_free_bytes=tuple(gpu.free_bytes for gpu in driver.gpus),
        gpu_names=tuple(gpu.name for gpu in driver.gpus),
    )


def _with_reason_for_no_gpu(spec: LoaderSpec, driver: Driver) -> LoaderSpec:
    if spec.unavailable != NO_GPU:
        return spec
    return replace(spec, unavailable=f"{NO_GPU}: {in_one_line(next(reasons_for_no_gpu(driver)))}")


def plan_of(manifest: Manifest, say: Say) -> Plan:
    """Plan an earlier run's loaders as they are now."""
    then_active = next((info.python for info in manifest.environment.loaders if info.python), None)
    # Its default loader must not turn into another one because its environment has since been removed.
    if then_active and not os.path.exists(then_active):
        raise CannotCheckError(
            f"the run's loaders ran in {then_active}, which is gone; check the videos again"
        )
    return make_plan(settings_for_proof(manifest), say, manifest.working_dir, then_active)


def settings_for_proof(manifest: Manifest) -> Settings:
    """Return the settings that check in full as an earlier run did, or would have if it only scanned."""
    return msgspec.structs.replace(_with_its_default_named(manifest), quick=False, is_watched=False)


def _with_its_default_named(manifest: Manifest) -> Settings:
    """Return a run's settings with the loaders that it took by default, since today's default may differ."""
    settings, environment = manifest.settings, manifest.environment
    if settings.loaders or settings.kind != "video" or not environment.loaders:
        return settings
    known = LOADERS["video"]
    loaders = tuple(dict.fromkeys(known[info.name].family or info.name for info in environment.loaders))
    forecast_dali = settings.forecast_dali
    if environment.forecasts and loaders == DEFAULTS["video"][-1]:
        forecast_dali = environment.forecasts[0].version  # naming PyAV would otherwise end the forecast
    return msgspec.structs.replace(settings, loaders=loaders, forecast_dali=forecast_dali)


def _with_environments(specs: list[LoaderSpec], driver_cuda_major: int | None, say: Say) -> list[LoaderSpec]:
    """Install the loaders that name a version, and return the specs with their interpreters."""

    @functools.cache  # a library's loaders share one environment, and one failure to build it
    def changes(wanted: tuple[str, ...]) -> dict[str, Any]:
        try:
            return {"python": interpreter_with(wanted, say)}
        except InstallError as error:
            return {"unavailable": str(error)}

    def installed(spec: LoaderSpec) -> LoaderSpec:
        if spec.version_to_install is None or spec.loader.library is None or spec.unavailable:
            return spec
        wanted = requirements_of(spec.loader.library, spec.version_to_install, driver_cuda_major)
        return replace(spec, **changes(tuple(wanted)))

    return list(map(installed, specs))
