"""What to install so that one release of a loader runs."""

import importlib.metadata
import re

from vidcheck.loaders.registry import ADAPTERS

_DALI_CUDA12_SINCE = (1, 22)
# Builds from before NumPy 2 (June 2024) fail beside it.
_NUMPY2_SINCE = {"nvidia.dali": (1, 40), "cv2": (4, 11)}
# Each early torchcodec links against one torch. Later ones use its stable interface.
_TORCH_FOR_TORCHCODEC = {
    (0, 1): "2.5",
    (0, 2): "2.6",
    **dict.fromkeys([(0, 3), (0, 4), (0, 5)], "2.7"),
    **dict.fromkeys([(0, 6), (0, 7)], "2.8"),
    **dict.fromkeys([(0, 8), (0, 9)], "2.9"),
    (0, 10): "2.10",
    (0, 11): "2.11",
}


def release_of(version: str) -> tuple[int, int]:
    major, minor = map(int, [*re.findall(r"\d+", version), "0"][:2])
    return major, minor


def requirements(name: str, version: str, driver_cuda_major: int | None) -> list[str]:
    """The loader's own comes first."""
    library, release = ADAPTERS[name].library, release_of(version)
    numpy = "numpy<2" if release < _NUMPY2_SINCE.get(library, (0, 0)) else "numpy"
    if library == "nvidia.dali":
        return [f"{dali_distribution(release, driver_cuda_major)}=={version}", numpy, "setuptools"]
    # OpenCV's wheels add a build number to its version.
    wanted = f"{version}.*" if library == "cv2" and version.count(".") < 3 else version
    extras = [_torch_for(release)] if library == "torchcodec" else []
    return [f"{ADAPTERS[name].distribution}=={wanted}", numpy, *extras]


def dali_distribution(release: tuple[int, int], driver_cuda_major: int | None) -> str:
    """A CUDA 13 driver also gets the CUDA 12 build: it runs it, and the 13 build lacks GPUs before Turing."""
    is_old = release < _DALI_CUDA12_SINCE or (driver_cuda_major or 12) < 12
    return "nvidia-dali-cuda110" if is_old else "nvidia-dali-cuda120"


def _torch_for(release: tuple[int, int]) -> str:
    if release in _TORCH_FOR_TORCHCODEC:
        return f"torch=={_TORCH_FOR_TORCHCODEC[release]}.*"
    try:
        here = importlib.metadata.version("torch").partition("+")[0]
    except importlib.metadata.PackageNotFoundError:
        return "torch>=2.11"
    return f"torch=={here}" if release_of(here) >= (2, 11) else "torch>=2.11"
