"""All that is known of each built-in loader. Nothing here imports one."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

from packaging.version import Version

from vidcheck.loaders import arguments, releases
from vidcheck.results.settings import Kind

ALL = "all"
FORECAST_LOADER = "dali-reader"  # the one whose failures can be predicted
RATE_ERROR = "Variable frame rate videos are unsupported"  # as that reader puts it


@dataclass(frozen=True)
class Library:
    title: str
    module: str  # what must be importable
    distribution: str  # what installs it
    numpy2_since: str = "0"  # builds from before NumPy 2 (June 2024) fail beside it
    # Given a release and the driver's major CUDA version: what to install, if not just `distribution`.
    pins: Callable[[Version, int | None], list[str]] | None = None
    # Given a failed import's text: what is wrong and the command that mends it, with {pip} for the installer.
    explain_import_failure: Callable[[str], tuple[str, str] | None] | None = None


@dataclass(frozen=True)
class Loader:
    adapter: str  # module:Class in child/adapters, or the user's FILE.py:Class
    library: Library | None = None  # unknown for the user's own
    devices: tuple[str, ...] = ("cpu",)  # the one that training code takes by default comes first
    family: str | None = None  # a name that brings in several
    is_niche: bool = False  # few use it, or it decodes through another loader, so it runs only if named
    operator: str = ""  # what its library's users call it
    upsampling: str = "fast-bilinear"  # its known conversion, which is tried first; one of UPSAMPLINGS
    clips_only: bool = False  # it reads evenly spaced clips and nothing else
    seeks: bool = True  # or else it reads only in order
    rewinds: bool = False  # any call, even one for the next frame, may decode from the start of the video
    keeps_decoders: bool = False  # on a GPU, for as long as its process lives
    uses_nvdec: bool = False  # on a GPU, and with no other decoder to fall back on
    has_forecast: bool = False  # its failures follow from the packets, so it need not run to be judged
    # What is known to go wrong when one reader takes videos that differ: in "codec", or in "size".
    mixing_hazards: tuple[str, ...] = ()
    # Text in an error, or in what the library printed, which means that it lacks the codec or format.
    unsupported_texts: tuple[str, ...] = ()
    # Text in an error, or in what it printed, that names the cause, with that cause's code.
    cause_texts: Mapping[str, str] = field(default_factory=dict)
    # Traits of a file on which its seeks go wrong only now and then, so that one check may see nothing.
    seek_races: Mapping[str, str] = field(default_factory=dict)
    # On a GPU, releases before this one end the file while the decoder still holds reordered frames.
    drains_decoder_since: str = "0"
    # Arguments of its library on which no picture depends. They are accepted, and it is not given them.
    ignored_options: frozenset[str] = frozenset()


DALI = Library("DALI", "nvidia.dali", "nvidia-dali-cuda120", "1.40", releases.dali_pins)
_OPENCV = Library("OpenCV", "cv2", "opencv-python-headless", "4.11", releases.opencv_pins)
_DALI_OPERATOR = Loader(
    "",
    DALI,
    devices=("gpu", "cpu"),
    upsampling="accurate-bilinear",
    keeps_decoders=True,
    uses_nvdec=True,
    mixing_hazards=("size",),
    ignored_options=arguments.DALI_IGNORED,
    unsupported_texts=(
        *("is not supported by the CPU variant", "is not supported by the GPU variant"),
        *("is not supported by NVDEC", "Unsupported video codec", "Unsupported Codec", "Unhandled codec"),
        *("Decoder hardware does not support", "Codec configuration not supported"),
        *("Video is too small", "Video is too large"),
    ),
)
_DALI_READER = replace(_DALI_OPERATOR, family="dali", clips_only=True)

_VIDEO_LOADERS = {
    FORECAST_LOADER: replace(
        _DALI_READER,
        adapter="dali_legacy:LegacyReader",
        operator="fn.readers.video",
        devices=("gpu",),
        keeps_decoders=False,
        has_forecast=True,
        mixing_hazards=("codec", "size"),
    ),
    "dali-experimental": replace(
        _DALI_READER,
        adapter="dali_experimental:ExperimentalReader",
        operator="fn.experimental.readers.video",
        drains_decoder_since="1.48",
    ),
    "dali-decoder": replace(
        _DALI_OPERATOR, adapter="dali_decoder:Decoder", operator="fn.decoders.video", rewinds=True
    ),
    "dali-input": replace(
        _DALI_OPERATOR,
        adapter="dali_input:VideoInput",
        operator="fn.experimental.inputs.video",
        is_niche=True,
        seeks=False,
    ),
    "torchcodec": Loader(
        "torchcodec:TorchCodec",
        Library(
            "torchcodec",
            "torchcodec",
            "torchcodec",
            "0",
            releases.torchcodec_pins,
            releases.explain_torchcodec_import,
        ),
        operator="VideoDecoder",
        devices=("cpu", "gpu"),
        upsampling="fast-bicubic",
        ignored_options=frozenset({"dimension_order"}),
        unsupported_texts=("Codec not found", "Decoder not found"),
    ),
    "decord": Loader(
        "decord:Decord",
        Library("decord", "decord", "decord"),
        operator="VideoReader",
        # Its FFmpeg finds no stream where it has no decoder.
        unsupported_texts=("cannot find video stream with wanted index",),
        cause_texts={"Failed to measure duration": "header-count"},
        # A seek has its decoder thread throw away frames by timestamp, and that may be one frame ahead.
        seek_races={
            "repeated-timestamps": "a seek to a frame with a repeated timestamp can return the next frame",
            # All are then thrown away under "no timestamp", which is what the frames held to the end have.
            "missing-timestamps": "a seek to one of the last frames can return an earlier frame",
        },
    ),
    "opencv": Loader(
        "opencv:OpenCV",
        _OPENCV,
        operator="cv2.VideoCapture",
        upsampling="sited-bicubic",
        unsupported_texts=(
            "Could not find decoder for codec",
            # FFmpeg's own AV1 decoder needs hardware. It says so once, and the second for every frame.
            *("hardware accelerated AV1 decoding", "Get current frame error"),
        ),
        cause_texts={"OPENCV_FFMPEG_READ_ATTEMPTS": "sparse-video"},
    ),
    "pyav": Loader(
        "pyav:PyAV",
        Library("PyAV", "av", "av"),
        operator="InputContainer",
        upsampling="sited-bilinear",
        cause_texts={"UnicodeDecodeError: 'utf-8' codec": "non-utf8-tag"},
    ),
}
_WRAPPER = Loader(
    "",
    is_niche=True,
    unsupported_texts=tuple(
        text for one in _VIDEO_LOADERS.values() if not one.uses_nvdec for text in one.unsupported_texts
    ),
)
_VIDEO_LOADERS |= {
    "transformers": replace(
        _WRAPPER,
        adapter="transformers:Transformers",
        operator="load_video",
        library=Library("transformers", "transformers", "transformers", pins=releases.transformers_pins),
        upsampling="sited-bilinear",
    ),
    "qwen-vl": replace(
        _WRAPPER,
        adapter="qwen_vl:QwenVL",
        operator="fetch_video",
        library=Library("qwen-vl-utils", "qwen_vl_utils", "qwen-vl-utils", pins=releases.qwen_vl_pins),
        upsampling="fast-bicubic",
    ),
}
_IMAGE_DECODERS = {
    "opencv": Loader("images:OpenCVImage", _OPENCV),
    "pillow": Loader("images:PillowImage", Library("Pillow", "PIL", "pillow")),
    "dali": Loader("images:DaliImage", DALI, devices=("gpu", "cpu")),
}

LOADERS: dict[Kind, dict[str, Loader]] = {"video": _VIDEO_LOADERS, "frame-folder": _IMAGE_DECODERS}
# Without --loader, the installed ones of the first row that has any. The last row needs no installing.
DEFAULTS: dict[Kind, tuple[tuple[str, ...], ...]] = {
    "video": (("dali",), ("torchcodec", "decord", "opencv"), ("pyav",)),
    "frame-folder": ((ALL,),),
}


def own_loader(target: str, imports_dali: bool) -> Loader:
    """Return an entry for a user's adapter, which may be built on anything."""
    return Loader(target, devices=("gpu", "cpu") if imports_dali else ("cpu", "gpu"), keeps_decoders=True)


def members_of(name: str, kind: Kind = "video") -> list[str]:
    """Return the loaders that a family's name or `all` means. Any other name means itself."""
    if name == ALL:
        return [member for member, loader in LOADERS[kind].items() if not loader.is_niche]
    return [member for member, loader in LOADERS[kind].items() if name == loader.family] or [name]


def names_of(kind: Kind) -> list[str]:
    """Return every name that `--loader` takes, besides the user's own adapters."""
    names = (name for member, loader in LOADERS[kind].items() for name in (loader.family, member) if name)
    return [*dict.fromkeys(names), ALL]


def library_of(name: str) -> Library | None:
    """Return the library behind a loader's name in a record, or None if it is not built in."""
    return next((loaders[name].library for loaders in LOADERS.values() if name in loaders), None)
