"""The options of a check, for the commands, the settings file, the pytest plugin and the API.

Every pytest session imports this module, so it imports nothing of vidcheck.
"""

from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

DEFAULT_SEQUENCE_LENGTH = 16
DEFAULT_TIMEOUT_SECONDS = 30.0
LEROBOT_TOLERANCE_SECONDS = 1e-4


class Option(NamedTuple):
    flag: str  # without its dashes, which is also its key in the settings file
    # What takes the value: `Settings` if it can change a record, `Scope` if it says which items are checked
    # and where, `take_pipeline` if it says where to find other values, and otherwise the command itself.
    goes_to: Literal["settings", "scope", "pipeline", "command"]
    value_type: type = str
    metavar: str | None = None
    help: str | None = None
    default: object = None
    shows_default: bool = False
    choices: tuple[str, ...] = ()
    must_be_positive: bool = False
    is_repeatable: bool = False
    is_path: bool = False  # so in a settings file it starts at that file's folder
    completes: Literal["path", "code", "loader"] | None = None
    in_api: bool = True
    renamed_to: str | None = None

    @property
    def name(self) -> str:
        """Return the option's name as a Python argument."""
        return self.renamed_to or self.flag.replace("-", "_")


# These say how one video is read, so `inspect` and the plugin take them too.
READING_OPTIONS = (
    Option(
        "loader",
        "settings",
        str,
        "SPEC",
        "{loaders}, or FILE.py:Class; add @VERSION or @PYTHON for another environment. Repeatable.  "
        "[default, if installed: {default_loaders}]",
        is_repeatable=True,
        completes="loader",
        renamed_to="loaders",
    ),
    Option(
        "pipeline",
        "pipeline",
        str,
        "FILE.py:FACTORY",
        "Take the reader, its arguments and its videos from the DALI pipeline or iterator that this returns.",
        completes="path",
    ),
    Option(
        "pipeline-arg",
        "pipeline",
        str,
        "KEY=VALUE",
        "An argument for the pipeline's factory. Repeatable.",
        is_repeatable=True,
        renamed_to="pipeline_args",
    ),
    Option("reader", "pipeline", str, "NAME", "Which reader of the pipeline to check, if they differ."),
    Option(
        "device",
        "settings",
        help="Where the loaders decode.",
        choices=("auto", "cpu", "gpu"),
        default="auto",
        shows_default=True,
    ),
    Option(
        "loader-option",
        "settings",
        str,
        "KEY=VALUE",
        "An argument that you give the loader in training. Repeatable.",
        is_repeatable=True,
        renamed_to="loader_options",
    ),
    Option(
        "sequence-length",
        "settings",
        int,
        "N",
        f"Frames in a clip; a shorter video is then a warning.  [default: {DEFAULT_SEQUENCE_LENGTH}]",
    ),
    Option(
        "stride", "settings", int, "N", "The step between a clip's frames.", default=1, shows_default=True
    ),
    Option(
        "seeks", "settings", bool, help="With --no-seeks, read only in order, as many jobs do.", default=True
    ),
    Option(
        "forecast-dali",
        "settings",
        str,
        "VERSION",
        "The DALI whose fn.readers.video is predicted; it need not be installed.  "
        "[default: the installed one]",
    ),
    Option(
        "timeout",
        "settings",
        float,
        "SECONDS",
        "How long a call may take, beyond what its decoding explains, before it counts as a hang.",
        default=DEFAULT_TIMEOUT_SECONDS,
        shows_default=True,
        must_be_positive=True,
    ),
    Option("min-psnr", "settings", float, "DB", "Also fail right frames below this."),
    Option(
        "tolerance",
        "settings",
        float,
        "SECONDS",
        "How far a time may be from its frame's.  "
        f"[default: one frame, and {LEROBOT_TOLERANCE_SECONDS} for a LeRobot row]",
    ),
    Option(
        "require",
        "settings",
        str,
        "WHAT",
        "What every video must have: sound, fps=N, short-side=N, size=WxH, keyframe-interval=N, codec=NAME, "
        "sdr or square-pixels. Repeatable.",
        is_repeatable=True,
    ),
)

_CORPUS_OPTIONS = (
    Option(
        "quick",
        "settings",
        bool,
        help="Scan the packets and forecast; decode through no loader.",
        default=False,
    ),
    Option(
        "suspects",
        "scope",
        bool,
        help="Scan everything, and decode the videos with a risky trait.",
        default=False,
    ),
    Option("sample", "scope", int, "N", "Check a seeded sample, and estimate the fault rate."),
    Option(
        "together",
        "scope",
        bool,
        help="Then put examples of each stream format through one reader.",
        default=False,
    ),
    Option(
        "frame-folders",
        "settings",
        bool,
        help="The items are folders of numbered PNG or JPEG frames.",
        default=False,
        in_api=False,
    ),
    Option(
        "reads",
        "settings",
        int,
        "N",
        "With --frame-folders, read each file N times.",
        default=1,
        in_api=False,
    ),
    Option(
        "jobs",
        "scope",
        int,
        "N",
        "Items at a time.  [default: what the CPUs and memory carry]",
        must_be_positive=True,
    ),
    Option(
        "out",
        "scope",
        str,
        "RUN",
        "The run folder; an existing one is resumed.  [default: a new one]",
        is_path=True,
        completes="path",
    ),
    Option(
        "format",
        "command",
        help="A report, a line of JSON for each video, or GitHub's annotations.",
        choices=("text", "jsonl", "github"),
        default="text",
        shows_default=True,
        in_api=False,
        renamed_to="output_format",
    ),
    Option(
        "verbose",
        "command",
        bool,
        help="Also say what seldom changes the next step, such as each loader's speed.",
        default=False,
        in_api=False,
    ),
    Option(
        "fail-on",
        "command",
        help="What makes the exit code 1.",
        choices=("error", "warning"),
        default="error",
        shows_default=True,
        in_api=False,
    ),
    Option(
        "exclude",
        "command",
        str,
        "GLOB",
        "Leave these files out. Repeatable.",
        is_repeatable=True,
        completes="path",
        in_api=False,
    ),
    Option(
        "ignore",
        "command",
        str,
        "CODE",
        "Accept findings with this code or cause. Repeatable.",
        is_repeatable=True,
        completes="code",
        in_api=False,
    ),
    Option(
        "allow-empty", "scope", bool, help="Pass if there is no video to check.", default=False, in_api=False
    ),
    Option(
        "root",
        "scope",
        str,
        "DIR|URL",
        "Where a list's relative paths, and the recorded ones, start.",
        is_path=True,
        completes="path",
    ),
    Option(
        "list-format",
        "scope",
        choices=("dali", "dali-frames", "labels"),
        help="What follows a list's paths: a label and a range in seconds or in frames, or labels only.  "
        "[default: guessed]",
        in_api=False,
    ),
    Option("shard", "scope", str, "I/N", "Take part I of N, counting from 0.", in_api=False),
    Option("ray", "scope", str, "ADDRESS", "Run on this Ray cluster; `local` starts one here.", in_api=False),
)

# By flag, in the order of `vidcheck check --help`.
OPTIONS = {option.flag: option for option in (*READING_OPTIONS, *_CORPUS_OPTIONS)}
# Each of these holds KEY=VALUE pairs.
KEYWORD_OPTIONS = ("loader_options", "pipeline_args")
# For the commands that check their sources before they do their own work.
SOURCE_OPTIONS = (*READING_OPTIONS, *(OPTIONS[flag] for flag in ("exclude", "ignore", "root", "list-format")))


def values_for(goes_to: str, values: Mapping[str, Any]) -> dict[str, Any]:
    """Return those of these values, by name, that belong to the settings or to the scope."""
    names = {option.name for option in OPTIONS.values() if option.goes_to == goes_to}
    return {name: value for name, value in values.items() if name in names}


def given_among(arguments: Mapping[str, Any]) -> set[str]:
    """Return the names of the options to which these arguments of the Python API give another value."""
    return {one.name for one in OPTIONS.values() if arguments.get(one.name, one.default) != one.default}
