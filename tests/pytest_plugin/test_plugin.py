"""The plugin, through real pytest runs."""

import json
import re
import subprocess
import sys

import pytest
from support import STAND_INS

BASELINE = ("--vidcheck-baseline", "baseline.json")
UPDATE = (*BASELINE, "--vidcheck-update")
ALLOW = "--vidcheck-allow-unchecked"


@pytest.fixture
def run(tmp_path, corpus):
    corpus({"clips/a.mp4": "h264_clean.mp4", "b.mp4": "vp9_clean.mp4"})

    def run_pytest(*flags, behaves=None, loader="adapter.py:Loader"):
        if behaves:
            (tmp_path / "adapter.py").write_text(f"{STAND_INS.read_text()}\nLoader = {behaves}\n")
            flags = ("--vidcheck", "corpus", "--vidcheck-loader", loader, *flags)
        done = subprocess.run(
            [sys.executable, "-m", "pytest", "-rs", *flags], cwd=tmp_path, capture_output=True, text=True
        )
        run_pytest.code = done.returncode
        return done.stdout + done.stderr

    return run_pytest


def test_a_failure_reads_like_the_finding(run):
    printed = run("-v", "--vidcheck-loader", "pyav", behaves="Repeats")
    assert "2 failed, 2 passed" in printed
    assert "vidcheck::clips/a.mp4[pyav] PASSED" in printed
    assert "wrong-frame [adapter.py:Loader]: reading in order, index 33 returned frame 32" in printed


@pytest.mark.slow
def test_a_baseline_lets_known_faults_pass_and_nothing_else(run, tmp_path):
    printed = run(*UPDATE, behaves="ShiftsAfterSeek")
    assert "accepts 2 new faults" in printed and "b.mp4: wrong-frame [adapter.py:Loader]" in printed
    recorded = (tmp_path / "baseline.json").read_text()
    assert list(json.loads(recorded)["videos"]) == ["b.mp4", "clips/a.mp4"]
    assert "2 passed" in run(*BASELINE, behaves="ShiftsAfterSeek")
    assert "2 passed" in run(*BASELINE, behaves="Faithful")
    reasons = {
        "Repeats": "new fault: wrong-frame",
        "Rounds": "the pixels changed",
        "OverstatesLength": "now declares 77",
        "BrokenMachine": "the baseline has it as checked",
    }
    for behaves, reason in reasons.items():
        printed = run(*BASELINE, behaves=behaves)
        assert "2 failed" in printed
        assert reason in printed
    assert (tmp_path / "baseline.json").read_text() == recorded


@pytest.mark.slow
def test_the_baseline_is_stable_under_xdist_selection_and_stale_memory(run, tmp_path):
    stale = "type('Stale', (Faithful,), {'in_order': lambda self, i: self.frames[i] if i != 9 else "
    stale += "np.random.default_rng().integers(0, 255, (144, 256, 3), np.uint8)})"
    run(*UPDATE, behaves=stale)
    recorded = (tmp_path / "baseline.json").read_text()
    assert "pixels-diverge" in recorded
    run(*UPDATE, "-k", "clips", behaves=stale)
    assert (tmp_path / "baseline.json").read_text() == recorded
    (tmp_path / "baseline.json").unlink()
    assert "2 passed" in run(*UPDATE, "-n", "2", behaves=stale)
    assert (tmp_path / "baseline.json").read_text() == recorded


@pytest.mark.slow
def test_a_failure_that_differs_from_run_to_run_is_recorded_as_unstable(run, tmp_path):
    wanders = (
        "type('A', (Faithful,), {'in_order': lambda self, i: self.frames[i + 99 * (i > os.getpid() % 61)]})"
    )
    run(*UPDATE, "-k", "clips", behaves=wanders)
    assert '"unstable": true' in (tmp_path / "baseline.json").read_text()
    assert "1 passed" in run(*BASELINE, "-k", "clips", behaves=wanders)
    assert "1 failed" in run(*BASELINE, "-k", "clips", behaves="BrokenMachine")


def test_another_release_of_the_loader_is_held_to_the_baseline(run):
    run(*UPDATE, behaves="Faithful")
    other = {"behaves": "Rounds", "loader": f"adapter.py:Loader@{sys.executable}"}
    printed = run(*BASELINE, "--vidcheck-allow-pixel-change=60", **other)
    assert (run.code, "the pixels changed" in printed, "\nok " in printed) == (1, True, False)
    furthest_db = re.search(r"and ([\d.]+) dB on the furthest", printed)[1]
    assert "2 passed" in run(*BASELINE, f"--vidcheck-allow-pixel-change={furthest_db}", **other)


def test_unchecked_is_a_skip_and_a_loader_that_checked_nothing_fails_the_run(run):
    printed = run("-n", "1", "--vidcheck-loader", "pyav", behaves="BrokenMachine")
    assert (run.code, "2 passed, 2 skipped" in printed) == (1, True)
    assert re.findall("(.*) checked no video: .*no licence server", printed) == ["adapter.py:Loader"]


@pytest.mark.slow
def test_an_update_loses_a_check_only_if_that_is_allowed(run, tmp_path):
    run(*UPDATE, "-k", "clips", behaves="Faithful")
    recorded = (tmp_path / "baseline.json").read_text()
    printed = run(*UPDATE, "-k", "clips", behaves="BrokenMachine")
    assert (run.code, "The baseline keeps what it has" in printed) == (1, True)
    assert (tmp_path / "baseline.json").read_text() == recorded
    printed = run(*UPDATE, "-k", "clips", ALLOW, behaves="BrokenMachine")
    assert (run.code, "no longer has 1 as checked: clips/a.mp4" in printed) == (0, True)
    printed = run(*BASELINE, "-k", "clips", behaves="BrokenMachine")
    assert (run.code, "1 skipped" in printed) == (1, True)


def test_a_missing_or_later_baseline_is_refused(run, tmp_path):
    assert "--vidcheck-update makes it" in run(*BASELINE, behaves="Faithful")
    (tmp_path / "baseline.json").write_text('{"vidcheck_baseline": 2}')
    assert "from a later vidcheck" in run(*UPDATE, behaves="Faithful")


def test_the_fixture_reuses_its_worker(run, tmp_path):
    (tmp_path / "adapter.py").write_text(
        f"{STAND_INS.read_text()}\nLoader = Faithful\nprint(os.getpid(), file=open('started', 'a'))\n"
    )
    (tmp_path / "test_mine.py").write_text(
        "import pytest\n"
        "@pytest.mark.parametrize('name', ['b.mp4', 'clips/a.mp4'])\n"
        "def test_video(vidcheck_video, name):\n"
        "    record = vidcheck_video(f'corpus/{name}', loaders=['adapter.py:Loader'])\n"
        "    assert (record.status, record.frames) == ('ok', 72)\n"
    )
    assert "2 passed" in run()
    assert len((tmp_path / "started").read_text().split()) == 1


def test_it_imports_nothing_when_unused(run, tmp_path):
    (tmp_path / "test_mine.py").write_text(
        "import sys\n"
        "def test_modules():\n"
        "    heavy = [name for name in sys.modules if name.startswith(('vidcheck.', 'av.', 'msgspec'))]\n"
        "    assert sorted(heavy) == ['vidcheck.options', 'vidcheck.pytest_plugin']\n"
    )
    assert "1 passed" in run()


@pytest.mark.slow
def test_a_prediction_is_shown_and_can_fail_and_the_settings_file_is_read(run, corpus, tmp_path):
    corpus({"open.mp4": "h264_open_gop.mp4"})
    settings = 'loader = ["pyav"]\nforecast-dali = "1.13"\nexclude = ["clips", "b.*"]\n'
    settings += 'ignore = ["wrong-frame"]\n'
    (tmp_path / "vidcheck.toml").write_text(settings)
    printed = run("--vidcheck=corpus")
    assert "1 passed" in printed and "open.mp4: predicted hang: dali-reader 1.13" in printed
    assert f"Settings: {tmp_path}/vidcheck.toml" in printed
    assert "1 failed" in run("--vidcheck=corpus", "--vidcheck-fail-on=warning")
    assert "1 passed" in run(
        "--vidcheck=corpus", "--vidcheck-fail-on=warning", "--vidcheck-forecast-dali=2.0"
    )


def test_the_format_of_a_list_is_kept_from_the_loader(run, tmp_path):
    (tmp_path / "list.txt").write_text("corpus/b.mp4 0 0 20\n")
    (tmp_path / "vidcheck.toml").write_text('loader = ["pyav"]\nloader-option = {file_list_frame_num = true}')
    assert "1 passed" in run("--vidcheck=list.txt")
