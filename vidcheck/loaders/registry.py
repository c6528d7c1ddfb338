"""The built-in loaders. Nothing here imports one."""

from __future__ import annotations

from typing import NamedTuple


class Builtin(NamedTuple):
    """Where a loader's adapter is, and what it needs."""

    adapter: str  # module:Class in this package
    library: str  # what must be importable
    distribution: str  # what installs it
    devices: tuple[str, ...] = ("cpu",)  # the one that training code takes by default comes first


_DALI = ("nvidia.dali", "nvidia-dali-cuda120")

BUILTINS = {
    "dali-reader": Builtin("dali_legacy:LegacyReader", *_DALI, ("gpu",)),
    "dali-experimental": Builtin("dali_experimental:ExperimentalReader", *_DALI, ("gpu", "cpu")),
    "dali-decoder": Builtin("dali_decoder:Decoder", *_DALI, ("gpu", "cpu")),
    "torchcodec": Builtin("torchcodec:TorchCodec", "torchcodec", "torchcodec", ("cpu", "gpu")),
    "decord": Builtin("decord:Decord", "decord", "decord"),
    "opencv": Builtin("opencv:OpenCV", "cv2", "opencv-python-headless"),
    "pyav": Builtin("pyav:PyAV", "av", "av"),
}

GROUPS = {"dali": ("dali-reader", "dali-experimental"), "all": tuple(BUILTINS)}

# Under --frame-folders a loader's name means its image decoder.
IMAGE_DECODERS = {
    "opencv": Builtin("images:OpenCVImage", "cv2", "opencv-python-headless"),
    "pillow": Builtin("images:PillowImage", "PIL", "pillow"),
    "dali": Builtin("images:DaliImage", *_DALI, ("gpu", "cpu")),
}

ADAPTERS = {**BUILTINS, **{f"{name}-image": decoder for name, decoder in IMAGE_DECODERS.items()}}
