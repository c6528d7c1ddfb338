"""The summary of a real upgrade of DALI, held to what bare DALI does."""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from support import barcodes, check, vidcheck

from vidcheck.loaders.environments import interpreter_with, requirements_of
from vidcheck.loaders.registry import DALI

CLEAN = "h264_clean.mp4"


def bare_dali(release, loader, device, folder):
    python = interpreter_with(tuple(requirements_of(DALI, release, None)), print)
    out = folder.with_name(f"{release}.npz")
    script = Path(__file__).with_name("bare_dali.py")
    subprocess.run([python, script, loader, device, out, *folder.iterdir()], check=True, capture_output=True)
    return np.load(out)


def harm(read, video):
    """0 if every frame is right, 1 if the reader stops, and 2 if all frames come and some are wrong."""
    shown, in_order, seeks = barcodes(video), read[video.name], read[f"{video.name} seeks"]
    if len(in_order) < len(shown) or len(seeks) < len(shown[::25]):
        return 1
    cells = np.concatenate([in_order, seeks])[:, -4, 256 // 20 :: 256 // 10, 1][:, :10]
    return 0 if ((cells > 128) @ (1 << np.arange(10))).tolist() == shown + shown[::25] else 2


def summary_in(printed):
    return re.search(r"^From dali.*\n(  .*\n)+", printed, re.MULTILINE)[0]


def assert_states_the_measured_change(summary, old, new):
    difference = new[CLEAN].astype(float) - old[CLEAN]
    shift = re.search(r"red (\S+), green (\S+), blue (\S+)\.", summary).groups()
    assert list(map(float, shift)) == pytest.approx(difference.mean(axis=(0, 1, 2)), abs=0.011)
    is_bound, stated_db = re.search(r"(At least )?([\d.]+) dB apart", summary).groups()
    measured_db = 10 * np.log10(255**2 / np.square(difference).mean())
    assert float(stated_db) <= measured_db < float(stated_db) + (6 if is_bound else 0.11)


@pytest.mark.parametrize(
    ("loader", "device", "other"),
    [
        pytest.param("dali-experimental", "cpu", "h264_edit_list.mp4", marks=pytest.mark.versions),
        pytest.param("dali-reader", "gpu", None, marks=pytest.mark.simulated),
    ],
)
def test_every_video_that_got_worse_fails_and_the_shift_is_the_measured_one(corpus, loader, device, other):
    folder = corpus(*filter(None, [CLEAN, other]))

    def run_pytest(release, *flags):
        command = [sys.executable, "-m", "pytest", "--vidcheck=corpus", "--vidcheck-baseline=base.json"]
        command += [f"--vidcheck-loader={loader}@{release}", f"--vidcheck-device={device}", *flags]
        return subprocess.run(command, cwd=folder.parent, capture_output=True, text=True).stdout

    run_pytest("1.35.0", "--vidcheck-update")
    old = bare_dali("1.35.0", loader, device, folder)
    for release in ("2.0.0", "2.4.0"):
        printed = run_pytest(release, "--vidcheck-allow-pixel-change=25")
        failed = set(re.findall(r"^FAILED vidcheck::(\S+)\[", printed, re.MULTILINE))
        if (device, release) == ("cpu", "2.4.0"):  # which has no H.264 there
            assert failed == {CLEAN, other} and f"{CLEAN} (unsupported)" in summary_in(printed)
            continue
        new = bare_dali(release, loader, device, folder)
        # What 1.35 makes of the edit list differs from run to run.
        worse = {one.name for one in folder.iterdir() if harm(new, one) > harm(old, one)}
        assert worse <= failed == {one.name for one in folder.iterdir() if harm(new, one)}
        assert_states_the_measured_change(summary_in(printed), old, new)
        if failed:
            assert f"silently wrong, 1 video: {other}" in summary_in(printed).splitlines()[1]

    new, runs = bare_dali("2.0.0", loader, device, folder), [folder.with_name(name) for name in "ab"]
    specs = [f"{loader}@1.35.0", f"{loader}@2.0.0"]
    for run, spec in zip(runs, specs, strict=True):
        check(folder / CLEAN, "--device", device, "--out", run, loaders=[spec])
    from_diff = vidcheck("diff", *runs).out
    assert_states_the_measured_change(summary_in(from_diff), old, new)
    assert from_diff.endswith("No video fails anew, but the pixels changed.\n")
    assert summary_in(check(folder / CLEAN, "--device", device, loaders=specs).err) == summary_in(from_diff)
