"""What particular libraries need beside them, release by release. The registry's entries point here."""

import re

from packaging.version import Version

from vidcheck.system.interpreters import versions_in

_DALI_BUILDS = ("cuda130", "cuda120", "cuda110", "cuda102", "cuda100")
# Each early torchcodec 0.N links against one torch 2.M. Later ones use its stable interface.
_TORCH_FOR_TORCHCODEC = {1: 5, 2: 6, 3: 7, 4: 7, 5: 7, 6: 8, 7: 8, 8: 9, 9: 9, 10: 10, 11: 11}


def version_of(text: str | None) -> Version:
    """Return a version to order releases by.

    Only the text's numbers count, since a user's adapter may call its version anything.
    """
    return Version(".".join(re.findall("[0-9]+", text or "")) or "0")


def installed_dali_builds(python: str | None) -> dict[str, str]:
    """Return each build of DALI that this Python has, such as "cuda120", with its version."""
    versions = versions_in(python, (f"nvidia-dali-{build}" for build in _DALI_BUILDS))
    return {name.rpartition("-")[2]: version for name, version in versions.items()}


def dali_pins(version: Version, driver_cuda_major: int | None) -> list[str]:
    """Return what to install for a release of DALI.

    A CUDA 13 driver also gets the CUDA 12 build: it runs it, and the 13 build lacks GPUs before Turing.
    """
    is_old = version < Version("1.22") or (driver_cuda_major or 12) < 12
    return [f"nvidia-dali-cuda{110 if is_old else 120}=={version}", "setuptools"]


def opencv_pins(version: Version, _driver_cuda_major: int | None) -> list[str]:
    """Return what to install for a release of OpenCV, whose wheels add a build number to the version."""
    return [f"opencv-python-headless=={version}{'.*' if len(version.release) < 4 else ''}"]


def torchcodec_pins(version: Version, _driver_cuda_major: int | None) -> list[str]:
    here = Version(versions_in(None, ["torch"]).get("torch", "0"))
    if version.major == 0 and version.minor in _TORCH_FOR_TORCHCODEC:
        torch = f"torch==2.{_TORCH_FOR_TORCHCODEC[version.minor]}.*"
    else:
        torch = f"torch=={here.public}" if here.release >= (2, 11) else "torch>=2.11"
    return [f"torchcodec=={version}", torch]


def transformers_pins(version: Version, _driver_cuda_major: int | None) -> list[str]:
    """Return what to install for a release of transformers, with a processor's back end and the others."""
    return [
        f"transformers=={version}",
        "pillow",
        "torch",
        "torchcodec",
        "av",
        "decord",
        "opencv-python-headless",
    ]


def qwen_vl_pins(version: Version, _driver_cuda_major: int | None) -> list[str]:
    """Return what to install for a release of qwen-vl-utils, which imports more than it asks for."""
    return [f"qwen-vl-utils[decord]=={version}", "torch", "torchvision"]


def explain_torchcodec_import(text: str) -> tuple[str, str] | None:
    missing = re.findall(r"(lib[\w+-]+\.so[.\d]*): cannot open shared object", text)
    if cuda := [name for name in missing if re.match("lib(nv|cu|npp|c10_cuda|torch_cuda)", name)]:
        release = re.search(r"PyTorch version \((.+?)\)", text)
        torch = f"torch {release[1]}" if release else "torch"
        message = f"this torchcodec is a CUDA build and needs {cuda[0]}, which {torch} does not bring"
        return f"{message}; beside a CPU torch, 0.13 is the last that loads", "{pip} 'torchcodec<0.14'"
    if "undefined symbol" in text:
        return (
            "this torchcodec was built for another torch (undefined symbol)",
            "{pip} --upgrade torch torchcodec",
        )
    if any(name.startswith(("libav", "libsw")) for name in missing):
        return (
            f"torchcodec needs FFmpeg's shared libraries, and finds none ({missing[0]})",
            "sudo apt install ffmpeg",
        )
    return None
