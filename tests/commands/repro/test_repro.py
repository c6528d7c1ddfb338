"""`vidcheck repro` as a user runs it, and its scripts as a maintainer runs them."""

import os
import subprocess
import sys
import zipfile

import pytest
from support import SAMPLES, check, codes, snapshot, stand_in, vidcheck

from vidcheck.commands.repro.script import templates
from vidcheck.loaders.registry import LOADERS

# Each sample whose fault is not damage, with one cheap loader that fails on it.
CHEAP = [
    ("h264_b_frames.avi", "pyav", "wrong-frame"),
    ("h264_bt709.mp4", "dali-decoder", "wrong-matrix"),
    ("h264_edit_list.mp4", "opencv", "frame-count"),
    ("h264_long_preroll.mp4", "opencv", "frame-count"),
    ("h264_no_leading_keyframe.mp4", "opencv", "frame-count"),
    ("h264_open_gop.mp4", "pyav", "wrong-frame"),
    ("h264_rotated.mp4", "pyav", "rotation-ignored"),
    ("h264_transport_stream.ts", "pyav", "loader-error"),
    ("h264_variable_rate.mp4", "opencv", "wrong-frame"),
    ("vp9_edit_list.mp4", "decord", "frame-count"),
    ("vp9_variable_rate.mp4", "opencv", "loader-error"),
]
# Loaders with which to try all of those samples, such as "decord dali-experimental".
SWEPT = os.environ.get("VIDCHECK_REPRO_LOADERS", "").split()


def run_script(folder, *arguments, **variables):
    command = [sys.executable, folder / "repro.py", *arguments]
    return subprocess.run(command, capture_output=True, text=True, env={**os.environ, **variables})


def assert_reproduces(folder, sample):
    assert len((folder / "repro.py").read_text().splitlines()) < 50
    (twin,) = (path for path in folder.glob("twin.*") if path.suffix != ".zip")
    if twin.suffix != ".mp4":
        assert zipfile.ZipFile(folder / "twin.zip").read(twin.name) == twin.read_bytes()
    script = (folder / "repro.py").read_text()
    assert script in (folder / "REPORT.md").read_text()
    assert script.index("def read()") < script.index("os.fork()")
    shown = run_script(folder)
    assert (shown.returncode, shown.stdout.count("expected: "), shown.stdout.count("came: ")) == (1, 1, 1)
    assert run_script(folder, SAMPLES / "h264_clean.mp4").returncode == 0
    for data in snapshot(folder).values():
        assert sample.partition(".")[0].encode() not in data
        assert os.fsencode(SAMPLES) not in data


@pytest.mark.slow
@pytest.mark.parametrize(("sample", "loader", "code"), CHEAP)
def test_each_faulty_sample_gets_a_failing_twin(sample, loader, code, tmp_path):
    flags = ("--loader", loader, "--device", "cpu", "--finding", code)
    done = vidcheck("repro", SAMPLES / sample, *flags, "--dest", tmp_path)
    assert done.code == 0, done.out
    title = (tmp_path / "REPORT.md").read_text().splitlines()[0]
    assert f": {LOADERS['video'][loader].operator} " in title and code not in title
    assert_reproduces(tmp_path, sample)


if SWEPT:

    @pytest.mark.parametrize("loader", SWEPT)
    @pytest.mark.parametrize("sample", [sample for sample, *_ in CHEAP])
    def test_every_fault_of_a_loader_gets_a_failing_twin(sample, loader, tmp_path):
        done = vidcheck("repro", SAMPLES / sample, "--loader", loader, "--timeout", 10, "--dest", tmp_path)
        if done.code:
            assert not codes(check(SAMPLES / sample, loaders=[loader]).record, "error"), done.out
        else:
            assert_reproduces(tmp_path, sample)


@pytest.mark.slow
def test_without_a_twin_the_script_takes_the_originals_path(corpus, tmp_path):
    video = corpus({"patient 0042.mp4": "h264_truncated.mp4"}) / "patient 0042.mp4"
    dest = tmp_path / "bug"
    flags = ("--loader", "decord", "--loader-option", "num_threads=1")
    done = vidcheck("repro", video, *flags, "--dest", dest)
    assert (done.code, "There is no twin" in done.out) == (0, True)
    assert {path.name for path in dest.iterdir()} == {"repro.py", "REPORT.md"}
    assert "num_threads=1" in (dest / "repro.py").read_text()
    assert not any(b"patient" in data or os.fsencode(tmp_path) in data for data in snapshot(dest).values())
    statuses = [run_script(dest, *arguments).returncode for arguments in ([video], [], ["absent.mp4"])]
    assert statuses == [1, 2, 2]


@pytest.mark.slow
def test_a_healthy_video_gets_nothing(tmp_path):
    done = vidcheck("repro", SAMPLES / "vp9_clean.mp4", "--loader", "pyav", "--dest", tmp_path / "bug")
    assert (done.code, "Every frame is right" in done.out, os.listdir(tmp_path)) == (1, True, [])


@pytest.mark.slow
@pytest.mark.parametrize(("loader", "complaint"), [("pyav", "not an empty"), (stand_in("Any"), "own code")])
def test_a_full_folder_and_an_own_adapter_are_refused(loader, complaint, tmp_path):
    (tmp_path / "repro.py").write_text("mine")
    dest = tmp_path if loader == "pyav" else tmp_path / "new"
    done = vidcheck("repro", SAMPLES / "h264_open_gop.mp4", "--loader", loader, "--dest", dest)
    assert (done.code, complaint in done.err) == (2, True)
    assert snapshot(tmp_path) == {tmp_path / "repro.py": b"mine"}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("code", "library", "status", "came"),
    [
        ("hang", "import ctypes\ndef VideoReader(path): ctypes.PyDLL(None).pause()", 1, "none in 1 s"),
        ("crash", "import os\ndef VideoReader(path): os.abort()", 1, "SIGABRT"),
        ("loader-error", "def VideoReader(path): raise OSError('bad packet 7')", 1, "bad packet 7"),
        ("loader-error", "def VideoReader(path): raise OSError('no GPU')", 2, ""),
        ("loader-error", "raise ImportError('bad packet')", 2, ""),
    ],
)
def test_a_script_exits_with_1_only_for_its_fault(code, library, status, came, tmp_path):
    script = templates().get_template("decord.py.jinja")
    values = {"loader": "decord", "title": "It fails", "way": "length", "options": {}, "twin_name": None}
    seconds = 1 if code == "hang" else 600
    source = script.render(values, code=code, words=["bad", "packet"], timeout_seconds=seconds)
    (tmp_path / "repro.py").write_text(source)
    (tmp_path / "decord.py").write_text(library)
    done = run_script(tmp_path, SAMPLES / "h264_clean.mp4")
    assert (done.returncode, came in done.stdout) == (status, True), done.stderr
