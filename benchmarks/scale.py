"""Listing, resuming and reporting on a long list, against a tenth as many."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import msgspec

from benchmarks.measuring import VIDCHECK, Cost, measure
from vidcheck import open_run
from vidcheck.system.encoding import to_json

_SAMPLES = Path(__file__).parent.parent / "sample_videos"
_FILES_PER_FOLDER = 1000


def _make_run(home: Path, entries: int) -> None:
    """Two samples are really checked, and their records stand for the rest, one in a hundred failing."""
    (home / "real").mkdir()
    samples = ["h264_edit_list.mp4", *["h264_clean.mp4"] * 99]
    for number in range(_FILES_PER_FOLDER):
        shutil.copy(_SAMPLES / samples[number % 100], home / "real" / f"clip_{number:06}_000010.mp4")
    names = sorted(os.listdir(home / "real"))
    command = [
        VIDCHECK,
        "check",
        *(home / "real" / name for name in names[:2]),
        "--root",
        home,
        "--out",
        home / "run",
    ]
    subprocess.run(command, stdout=subprocess.DEVNULL)
    failing, healthy = open_run(home / "run")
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


def _costs(home: Path) -> dict[str, Cost]:
    check = [VIDCHECK, "check", home / "list.txt", "--out"]
    costs = {"list, with `--sample 1`": measure([*check, home / "listed", "--sample", 1], exit_codes=(0, 1))}
    costs["resume"] = measure([*check, home / "run"], exit_codes=(1,))
    for form in ("text", "csv", "good", "html"):
        costs[f"report, {form}"] = measure(
            [VIDCHECK, "report", home / "run", "--format", form, "--output", home / f"report.{form}"]
        )
    return costs


def _open_page(page: Path) -> None:
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        tab = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        started = time.perf_counter()
        tab.goto(page.as_uri())
        tab.wait_for_selector("#items tbody tr")
        print(
            f"The page of 20,000 videos, {page.stat().st_size >> 20} MB, opens in "
            f"{time.perf_counter() - started:.1f} s."
        )


def scale() -> None:
    costs = []
    for entries in (20_000, 200_000):
        with tempfile.TemporaryDirectory() as home:
            _make_run(Path(home), entries)
            costs.append(_costs(Path(home)))
            if entries == 20_000:
                subprocess.run([sys.executable, "-m", "benchmarks.scale", f"{home}/report.html"], check=True)
    for name, large in costs[1].items():
        small = costs[0][name]
        times = (
            f"{small.wall_seconds:.1f} s | {large.wall_seconds:.1f} s | "
            f"{large.wall_seconds / small.wall_seconds:.1f} times"
        )
        print(f"| {name} | {times} | {large.peak_mb:.0f} MB |", flush=True)


if __name__ == "__main__":
    _open_page(Path(sys.argv[1]))
