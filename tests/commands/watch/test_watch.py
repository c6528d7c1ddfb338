"""`vidcheck watch` on real jobs, beside what the job itself can tell of its pictures."""

import contextlib
import hashlib
import os
import pickle
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import av
import numpy as np
import pytest
from PIL import Image
from shared.shared_runs import SETS, TAKES_ALL
from support import (
    ROOT,
    SAMPLES,
    SHARED,
    VIDCHECK,
    check,
    codes,
    finding,
    needs,
    started,
    vidcheck,
    wait_until,
)

import vidcheck as api
from vidcheck.results.assessment import has_lost_data

pytestmark = pytest.mark.slow

JOB = Path(__file__).with_name("job.py")
CLEAN, OPEN_GOP = str(SAMPLES / "h264_clean.mp4"), str(SAMPLES / "h264_open_gop.mp4")


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    needs("decord", "opencv")
    monkeypatch.chdir(tmp_path)


def watch(*command, flags=(), **options):
    outcome = vidcheck("watch", "--out", "run", *flags, "--", *command, **options)
    outcome.run = {}
    with contextlib.suppress(ValueError):
        outcome.run = {os.path.basename(record.path): record for record in api.open_run("run")}
    return outcome


def watch_script(script, *flags, **options):
    Path("train.py").write_text(f"CLEAN, OPEN_GOP = {CLEAN!r}, {OPEN_GOP!r}\n{script}")
    return watch(sys.executable, "train.py", flags=flags, **options)


def reads_in(stem):
    return [read for path in sorted(Path().glob(f"{stem}.*")) for read in pickle.loads(path.read_bytes())]


def thumbnail(picture):
    return np.asarray(Image.fromarray(picture).convert("F").resize((64, 64), Image.BOX))


def wrong_by_a_plain_script(reads, folder):
    """The name and the index of each picture that is clearly nearer to another frame than to its own."""
    wrong = set()
    for name in {name for name, *_ in reads}:
        with contextlib.suppress(av.FFmpegError), av.open(folder / name, metadata_errors="replace") as file:
            decoded = file.decode(file.streams.best("video"))
            frames = np.array([thumbnail(frame.to_ndarray(format="rgb24")) for frame in decoded])
            for _, index, shape, data in (read for read in reads if read[0] == name):
                seen = thumbnail(np.frombuffer(data, np.uint8).reshape(shape))
                turned = [np.rot90(side, turns) for side in (seen, seen[::-1]) for turns in range(4)]
                errors = np.min([np.square(frames - one).mean(axis=(1, 2)) for one in turned], axis=0)
                if index >= len(frames) or errors[max(0, index)] > 2 * errors.min() + 0.01:
                    wrong.add((name, index))
    return wrong


def wrong_by_vidcheck(run):
    found = ((name, one) for name, record in run.items() for one in record.findings)
    return {(name, index) for name, one in found for index, _ in (one.details or {}).get("asked_and_got", ())}


@pytest.mark.parametrize(
    ("library", "form", "workers", "faulty"),
    [
        ("decord", "path", "fork", "h264_edit_list.mp4"),
        ("decord", "bytes", "spawn", "h264_edit_list.mp4"),
        ("opencv", "path", "spawn", "h264_variable_rate.mp4"),
        ("opencv", "bytes", "fork", "h264_variable_rate.mp4"),
        ("pyav", "path", "fork", None),
        ("pyav", "bytes", "spawn", None),
        pytest.param("torchcodec", "path", "fork", "h264_variable_rate.mp4", marks=pytest.mark.torch),
        pytest.param("torchcodec", "bytes", "dataloader", "h264_variable_rate.mp4", marks=pytest.mark.torch),
    ],
)
def test_the_wrong_reads_and_the_swallowed_error_are_named_and_the_job_is_unchanged(
    library, form, workers, faulty
):
    videos = [SAMPLES / name for name in ("h264_clean.mp4", "error_page.mp4", faulty) if name]
    launcher = [sys.executable]
    if workers == "dataloader":
        launcher += ["-m", "torch.distributed.run", "--nproc-per-node=2", "--rdzv-backend=c10d"]
        launcher += ["--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    alone = subprocess.run(
        [sys.executable, JOB, library, form, "none", "alone", *videos], capture_output=True
    )
    watched = watch(*launcher, JOB, library, form, workers, "watched", *videos)
    assert sorted(reads_in("watched")) == sorted(reads_in("alone"))
    assert watched.out.startswith(alone.stdout.decode())
    assert wrong_by_vidcheck(watched.run) == wrong_by_a_plain_script(reads_in("alone"), SAMPLES)
    assert (watched.code, bool(wrong_by_vidcheck(watched.run))) == (1, bool(faulty))
    assert watched.run["h264_clean.mp4"].status == ("unchecked" if library == "pyav" else "ok")
    (swallowed,) = (one for one in watched.run["error_page.mp4"].findings if one.code == "swallowed-error")
    assert (swallowed.count, swallowed.details["line"].partition(":")[0]) == (1, str(JOB))


@pytest.mark.shared
@pytest.mark.parametrize("videos", SETS)
@pytest.mark.parametrize("library", ["decord", "opencv", "torchcodec"] if TAKES_ALL else ["decord"])
def test_on_the_shared_videos_just_the_reads_are_named_that_a_plain_script_finds(library, videos):
    paths = [path for path in (SHARED / videos).iterdir() if path.suffix not in (".tsv", ".md")]
    paths = [path for path in sorted(paths) if TAKES_ALL or path.stat().st_size < 100_000]
    run = watch(sys.executable, JOB, library, "path", "fork", "reads", *paths).run
    # Of a damaged video no picture is the right one, since each decoder hides the damage in its own way.
    whole = {name: record for name, record in run.items() if not has_lost_data(record.findings)}
    reads = [read for read in reads_in("reads") if read[0] in whole]
    assert wrong_by_vidcheck(whole) == wrong_by_a_plain_script(reads, SHARED / videos)
    assert len(whole) > 20 and not [name for name in whole if whole[name].status == "unchecked"]


def test_a_resize_is_repeated_and_the_run_is_an_ordinary_one():
    done = watch_script("""
import decord
for path in (CLEAN, CLEAN.replace("clean", "edit_list")):
    reader = decord.VideoReader(path, ctx=decord.cpu(0), width=128, height=64)
    for start in (40, 3, 25):
        reader.get_batch(range(start, start + 8, 2))
    decord.VideoReader(path, width=96, height=96)[5]
""")
    assert (done.code, done.run["h264_clean.mp4"].status) == (1, "ok")
    assert "your job got frame 30 for index 40, in 2 of 4 reads" in done.out
    assert "takes clips of 4 frames at a stride of 2" in done.out
    assert done.out.endswith("--loader decord --sequence-length 4 --stride 2\n")
    assert vidcheck("report", "run", "--format", "good").out == f"{CLEAN}\n"
    assert "for the reads that the job made" in vidcheck("report", "run", "--format", "html").out


def test_bytes_from_an_archive_go_by_their_digest_and_ends_of_videos_are_no_errors():
    subprocess.run(["tar", "cf", "shard.tar", "-C", SAMPLES, "h264_clean.mp4"], check=True)
    done = watch_script("""
import cv2, decord, tarfile
frames = list(decord.VideoReader(tarfile.open("shard.tar").extractfile("h264_clean.mp4")))
capture = cv2.VideoCapture(CLEAN)
assert type(capture) is cv2.VideoCapture
while capture.read()[0]:
    pass
""")
    digest = hashlib.sha256(Path(CLEAN).read_bytes()).hexdigest()[:16]
    assert {name: record.status for name, record in done.run.items()} == {
        f"{digest}.video": "ok",
        "h264_clean.mp4": "ok",
    }
    assert (done.code, "--no-seeks" in done.out) == (0, True)


def test_an_opencv_read_that_fails_early_is_swallowed_and_a_fatal_error_is_not():
    done = watch_script("""
import cv2, decord, os
os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
capture = cv2.VideoCapture(CLEAN.replace("h264_clean", "vp9_variable_rate"))
capture.set(cv2.CAP_PROP_POS_FRAMES, capture.get(cv2.CAP_PROP_FRAME_COUNT) - 1)
capture.read()
try:
    decord.VideoReader(CLEAN).get_batch([1, 99])
except IndexError:
    decord.VideoReader("gone.mp4")
""")
    assert (done.code, "the command exited with 1" in done.err) == (1, True)
    errors = {
        name: {one.code for one in record.findings if one.severity == "error"}
        for name, record in done.run.items()
    }
    assert errors["vp9_variable_rate.mp4"] == {"swallowed-error"}
    assert errors["gone.mp4"] == {"missing", "loader-error"}


def test_the_job_has_its_input_its_sitecustomize_and_its_exit_code():
    Path("own").mkdir()
    Path("own/sitecustomize.py").write_text("import builtins; builtins.MARK = 'mine'")
    script = (
        "import sitecustomize, sys; print(MARK, input(), sitecustomize.__file__, sys.path[1]); sys.exit(7)"
    )
    done = watch_script(script, input=b"typed\n", env={"PYTHONPATH": "own"})
    own = Path("own").absolute()
    assert (done.code, done.out) == (7, f"mine typed {own}/sitecustomize.py {own}\n")
    assert watch_script("pass").code == 3  # since nothing was seen


@pytest.mark.parametrize(
    "trouble",
    [
        "resource.setrlimit(resource.RLIMIT_FSIZE, (1, 1))",
        "sys.modules['vidcheck_child.watching.libraries'].checksum = None",
    ],
)
def test_a_full_disk_or_a_fault_ends_the_recording_and_not_the_job(trouble):
    start = "import decord, resource, sys\nreader = decord.VideoReader(CLEAN)\nreader[0]"
    done = watch_script(f"{start}\n{trouble}\nprint(reader[1].shape)")
    assert (done.code, done.out.splitlines()[0], "the recording ended" in done.out) == (
        3,
        "(144, 256, 3)",
        True,
    )


def test_a_job_that_closes_descriptors_gets_no_event_into_its_own_file():
    done = watch_script("""
import decord, os
decord.VideoReader(CLEAN)[0]
os.closerange(3, 999)
files = [open("mine", "a") for _ in range(300)]
decord.VideoReader(OPEN_GOP)[0]
""")
    assert (Path("mine").read_text(), len(done.run)) == ("", 2)


def test_the_limit_stops_the_command_and_its_workers():
    script = (
        "import decord, os\nos.fork()\nfor path in [CLEAN, OPEN_GOP] * 99999: decord.VideoReader(path)[0]"
    )
    done = watch_script(script, "--limit", 1)
    assert (done.code, list(done.run), "stopped by --limit" in done.err) == (0, ["h264_clean.mp4"], True)


def test_a_hang_is_named_while_the_job_runs_and_ctrl_c_judges():
    video, said = SAMPLES / "h264_long_preroll.mp4", Path("said")
    script = (
        f"import decord; reader = decord.VideoReader({str(video)!r}); reader.get_batch([len(reader) - 1])"
    )
    command = [*VIDCHECK, "watch", "--out", "run", "--timeout", "1", "--", sys.executable, "-c", script]
    with (
        said.open("w") as errors,
        started(command, stdout=subprocess.PIPE, stderr=errors, text=True) as process,
    ):
        wait_until(lambda: f"{video}: get_batch([" in said.read_text())
        process.send_signal(signal.SIGINT)
        printed = process.communicate()[0]
    assert (process.returncode, "hang [decord]: in your job, get_batch(" in printed) == (1, True)


def test_a_dali_job_needs_no_factory():
    needs("dali")
    done = watch_script("""
from nvidia.dali import fn, pipeline_def
@pipeline_def(batch_size=1, num_threads=1, device_id=None)
def clips():
    return fn.experimental.readers.video(filenames=[CLEAN], sequence_length=5, stride=2)
clips().run()
""")
    assert (done.code, done.run["h264_clean.mp4"].status) == (3, "unchecked")
    checked = vidcheck(*shlex.split(done.out.splitlines()[-1])[2:])
    assert (checked.code, "sequence_length=5, stride=2" in checked.out) == (0, True)


def test_dataset_compares_frames_and_shows_swallowed_errors():
    Path("data.py").write_text(f"""
import decord
class Clips(list):
    def __getitem__(self, index):
        try:
            reader = decord.VideoReader({str(SAMPLES)!r} + super().__getitem__(index))
            return reader.get_batch([3, 40]).asnumpy()
        except Exception:
            return self[0]
clips = Clips(["/h264_clean.mp4", "/error_page.mp4", "/h264_edit_list.mp4"])
""")
    records = vidcheck("dataset", "data.py:clips", "--format", "jsonl", "--jobs", 1).records
    assert [codes(records[index], "error") for index in "012"] == [
        set(),
        {"swallowed-error"},
        {"wrong-frame"},
    ]
    assert "h264_edit_list.mp4: your job got frame 30" in finding(records["2"], "wrong-frame")["message"]


@pytest.mark.versions
def test_torchcodec_1_is_checked_and_watched():
    python, videos = ROOT / ".tools/torchcodec-1/bin/python", [CLEAN, SAMPLES / "h264_variable_rate.mp4"]
    done = watch(python, JOB, "torchcodec", "path", "none", "reads", *videos, flags=["--jobs", 1])
    assert wrong_by_vidcheck(done.run) == wrong_by_a_plain_script(reads_in("reads"), SAMPLES) != set()
    flags = shlex.split(done.out.splitlines()[-1])[4:]
    checked = [
        (one["status"], one["loaders"][0]["version"][:3]) for one in check(*videos, *flags, "--jobs", 1).lines
    ]
    assert checked == [("ok", "1.0"), ("error", "1.0")]


def test_a_fault_of_the_jobs_own_is_not_laid_on_a_healthy_video():
    done = watch_script("""
import decord
try:
    decord.VideoReader(CLEAN)["first"]
except TypeError:
    pass
""")
    (record,) = done.run.values()
    assert [one.is_jobs_own for one in record.findings if one.code == "swallowed-error"] == [True]
    assert (record.fix, "mend" in done.out) == (None, False)


def test_av_open_still_pickles_and_binds_to_nothing():
    done = watch_script("""
import av, pickle
class Dataset:
    opener = av.open
assert pickle.loads(pickle.dumps(av.open)) is av.open
next(Dataset().opener(CLEAN).decode(video=0))
""")
    assert "the command exited with 0" in done.err


def test_a_schedulers_signal_reaches_the_job_and_what_outlives_it_is_a_gap():
    done = watch_script("""
import decord, os, signal, subprocess
decord.VideoReader(CLEAN)[3]
subprocess.Popen(["sleep", "8"], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
signal.signal(signal.SIGUSR1, lambda *_: os._exit(0))
os.kill(os.getppid(), signal.SIGUSR1)
signal.pause()
""")
    assert (done.code, "left running in the background" in done.out) == (3, True)
    good = vidcheck("report", "run", "--format", "good")
    assert (good.code, "good only for the reads that the job made" in good.err) == (3, True)
