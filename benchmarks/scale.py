"""Listing, resuming, reporting and delivering on a long list, under a cap on memory."""

import os
import subprocess
import tempfile
from pathlib import Path

import msgspec

from benchmarks.measuring import VIDCHECK, Cost, measure
from vidcheck import open_run
from vidcheck.system.encoding import to_json

_SAMPLES = Path(__file__).parent.parent / "sample_videos"
_FILES_PER_FOLDER = 1000
_CAP_BYTES = 10**9
_FORMATS = ("jsonl", "text", "csv", "parquet", "good", "html")


def _make_run(home: Path, entries: int) -> None:
    """Two samples are really checked, and their records stand for the rest, one in a hundred failing."""
    (home / "real").mkdir()
    clean = (_SAMPLES / "h264_clean.mp4").read_bytes()
    for number in range(_FILES_PER_FOLDER):
        content = clean if number % 100 else clean[: len(clean) // 2]
        (home / "real" / f"clip_{number:06}_000010.mp4").write_bytes(content)
    names = sorted(os.listdir(home / "real"))
    first_two = [home / "real" / name for name in names[:2]]
    command = [VIDCHECK, "check", *first_two, "--loader", "pyav", "--root", home, "--out", home / "run"]
    subprocess.run(command, stdout=subprocess.DEVNULL)
    failing, healthy = open_run(home / "run")
    next((home / "run/writers").iterdir()).unlink()  # or those two would be sources of the run
    files = [os.stat(home / "real" / name) for name in names]
    with (
        open(home / "list.txt", "w") as listed,
        open(next((home / "run/records").iterdir()), "wb") as records,
    ):
        for number in range(entries):
            folder, place = divmod(number, _FILES_PER_FOLDER)
            if not place:
                (home / f"class_{folder:04}").symlink_to("real")
            path, model = f"class_{folder:04}/{names[place]}", healthy if place % 100 else failing
            file = msgspec.structs.replace(model.file, mtime_ns=files[place].st_mtime_ns)
            records.write(to_json(msgspec.structs.replace(model, path=path, file=file)) + b"\n")
            listed.write(f"{path} {folder}\n")


def _steps(home: Path) -> dict[str, list[object]]:
    """The commands by name, in an order in which they can run."""
    check = [VIDCHECK, "check", home / "list.txt", "--loader", "pyav", "--out"]
    report = [
        VIDCHECK,
        "report",
        home / "run",
        "--output",
        home / "out/report",
        "--format",
    ]  # not beside the list
    return {
        "A resumed `check`, with its report": [*check, home / "run"],
        "`check --sample 1`, which lists all": [*check, home / "listed", "--sample", 1],
        **{f"`report --format {form}`": [*report, form] for form in _FORMATS},
        "`fix --whole`": [VIDCHECK, "fix", home / "run", "--dest", home / "ready", "--whole"],
    }


def _costs(entries: int, first_steps: int | None = None) -> dict[str, Cost]:
    """Run the steps under the cap, beyond which a process is refused memory."""
    with tempfile.TemporaryDirectory() as home:
        _make_run(Path(home), entries)
        return {
            name: measure(["prlimit", f"--data={_CAP_BYTES}", *command], exit_codes=(0, 1))
            for name, command in list(_steps(Path(home)).items())[:first_steps]
        }


def scale() -> None:
    small, large = _costs(20_000), _costs(200_000)
    for name, cost in large.items():
        memory = f"{small[name].peak_mb:.0f} MB | {cost.peak_mb:.0f} MB"
        print(f"| {name} | {memory} | {cost.cpu_seconds:.0f} s |", flush=True)


def ten_million() -> None:
    for name, cost in _costs(10_000_000, first_steps=1).items():
        print(f"| {name} | {cost.peak_mb:.0f} MB | {cost.cpu_seconds / 60:.0f} minutes |", flush=True)
