"""Settle, before any worker starts, which loaders a run uses and where."""

import functools
import os
from collections.abc import Callable

import msgspec

from vidcheck.results.manifests import Manifest
from vidcheck.results.settings import Settings
from vidcheck.workers.environments import InstallError, interpreter_with
from vidcheck.workers.machine import Gpus, usable_cpus, visible_gpus, worker_memory_limit_bytes
from vidcheck.workers.requirements import requirements
from vidcheck.workers.specs import LoaderSpec, default_loaders, expand_specs

# A CUDA context, NVDEC's surfaces and a clip, at 1080p. An estimate: it has not been measured on a GPU.
_GPU_BYTES_PER_LOADER = 3 << 29

Say = Callable[[str], None]  # told what takes a while


class Plan(msgspec.Struct, frozen=True, kw_only=True):
    settings: Settings
    specs: tuple[LoaderSpec, ...]
    gpu_free_bytes: tuple[int, ...] = ()
    run_dir: str | None = None

    def default_jobs(self) -> int:
        gpu_loaders = sum(spec.device == "gpu" and not spec.unavailable for spec in self.specs)
        if self.settings.quick or not gpu_loaders:
            return usable_cpus()
        # Jobs take the GPUs in turn, so the fullest one sets the bound.
        per_gpu = min(self.gpu_free_bytes) // (gpu_loaders * _GPU_BYTES_PER_LOADER)
        return max(1, min(usable_cpus(), per_gpu * len(self.gpu_free_bytes)))


def make_plan(settings: Settings, say: Say = lambda _: None, working_dir: str | None = None) -> Plan:
    """Raises UsageError or CannotCheckError."""
    worker_memory_limit_bytes()
    texts = settings.loaders or default_loaders()
    working_dir = working_dir or os.getcwd()
    specs = expand_specs(texts, settings.device, True, working_dir)
    wants_gpu = not settings.quick and any(spec.device == "gpu" and not spec.unavailable for spec in specs)
    gpus = visible_gpus() if wants_gpu else Gpus()
    if not gpus.free_bytes:
        specs = expand_specs(texts, settings.device, False, working_dir)
    if not settings.quick:
        specs = _with_environments(specs, gpus.driver_cuda_major, say)
    return Plan(settings=settings, specs=tuple(specs), gpu_free_bytes=gpus.free_bytes)


def plan_of(manifest: Manifest, say: Say) -> Plan:
    """An earlier run's loaders, as they are now. A run that only scanned gets those that it named."""
    return make_plan(msgspec.structs.replace(manifest.settings, quick=False), say, manifest.working_dir)


def _with_environments(specs: list[LoaderSpec], driver_cuda_major: int | None, say: Say) -> list[LoaderSpec]:
    @functools.cache  # DALI's loaders share one environment, and one failure to build it
    def changes(wanted: tuple[str, ...]) -> dict[str, str]:
        try:
            return {"python": interpreter_with(wanted, say)}
        except InstallError as error:
            return {"unavailable": str(error)}

    def placed(spec: LoaderSpec) -> LoaderSpec:
        if spec.version_to_install is None or spec.unavailable:
            return spec
        wanted = requirements(spec.name, spec.version_to_install, driver_cuda_major)
        return msgspec.structs.replace(spec, **changes(tuple(wanted)))

    return list(map(placed, specs))
