"""`vidcheck stuck` on real processes."""

import shlex
import signal
import sys
import sysconfig
import tarfile
import venv
from contextlib import closing, contextmanager
from pathlib import Path

import pytest
from support import SAMPLES, needs, stand_in, vidcheck, wait_until

from vidcheck.commands.stuck.proc import look_at
from vidcheck.commands.stuck.program import program_of
from vidcheck.system.process import TiedProcess

JOBS = Path(__file__).with_name("jobs.py")
HOLDS = "import sys, time; file = open(sys.argv[1], 'rb'); file.read({}); print(flush=True); time.sleep(900)"


@contextmanager
def running(folder, *arguments, python=sys.executable):
    """A job that has printed its first line. It is killed with its workers, since a hung one spins."""
    log = folder / "log"
    with open(log, "wb") as output:
        job = TiedProcess([python, *arguments], cwd=folder, stdout=output)
    with closing(job):
        wait_until(lambda: log.read_bytes() or job.wait(0) is not None)
        yield job.popen
        assert job.wait(0) is None


def stuck(job, *flags, interval=0.3):
    return vidcheck("stuck", job.pid, "--interval", interval, "--jobs", 1, *flags)


def training(corpus, kind, clean, faulty=None):
    """A job over 50 videos, of which the fourth may be faulty."""
    videos = {f"{number}.mp4": faulty if faulty and number == 3 else clean for number in range(50)}
    root = corpus(videos)
    (root / "train.txt").write_text("".join(f"{name} 0\n" for name in videos))
    return running(root, JOBS, kind, "--list=train.txt", "--token=hunter2")


def wait_for_standstill_on(job, name):
    def places():
        processes = look_at(job.pid).processes.values()
        return [(file, one.read_bytes) for one in processes for file in one.files if file.path.endswith(name)]

    seen = []
    wait_until(lambda: seen.append(places()) or (seen[-1] and seen[-10:] == [seen[-1]] * 10))


@pytest.mark.parametrize(
    ("kind", "loader", "clean", "faulty", "state"),
    [
        pytest.param(
            "decord_under_a_dataloader",
            "decord",
            "h264_clean.mp4",
            "h264_long_preroll.mp4",
            "spins",
            marks=pytest.mark.torch,
        ),
        pytest.param(
            "dali_reader",
            "dali-reader",
            "vp9_clean.mp4",
            "vp9_truncated.mp4",
            "waits",
            marks=pytest.mark.simulated,
        ),
    ],
)
def test_a_hung_job_has_its_video_named_and_a_healthy_one_none(
    corpus, tmp_path, kind, loader, clean, faulty, state
):
    needs(loader)
    root = tmp_path / "corpus"
    with training(corpus, kind, clean, faulty) as job:
        wait_for_standstill_on(job, "/3.mp4")
        outcome = stuck(job, "--timeout", 0.5)
    assert outcome.code == 1, outcome.out
    assert [line for line in outcome.out.splitlines() if "stuck on" in line] == [f"stuck on  {root}/3.mp4"]
    assert f" {state}, with 1 video open" in outcome.out
    assert f"Take it out of {root}/train.txt, line 4." in outcome.out
    assert f"vidcheck check {root}/train.txt --loader {loader}\n" in outcome.out
    assert "hunter2" not in outcome.out + outcome.err

    with training(corpus, kind, clean) as job:
        outcome = stuck(job, "--timeout", 60, "--format", "jsonl")
    assert (outcome.code, outcome.record["hangs"]) == (0, []), outcome.out


@pytest.mark.slow
def test_a_job_without_a_video_and_one_that_is_gone(tmp_path):
    with running(tmp_path, "-c", HOLDS.format(1), __file__) as job:
        outcome = stuck(job, interval=0.01)
    assert (outcome.code, "holds no video" in outcome.out) == (0, True)
    outcome = stuck(job)
    assert (outcome.code, "there is no process" in outcome.err) == (2, True)


@pytest.mark.slow
def test_a_sleeping_job_is_not_blamed_on_a_video_with_another_fault(corpus, tmp_path):
    video = corpus({"no ending": "h264_clean.mp4"}) / "no ending"
    with running(tmp_path, "-c", HOLDS.format(1), video) as job:
        unknown = stuck(job)
        outcome = stuck(job, "--loader", stand_in("ShiftsInOrder"), "--timeout", 60)
        excluded = stuck(job, "--loader", "pyav", "--exclude", "no ending")
        job.send_signal(signal.SIGSTOP)
        wait_until(lambda: look_at(job.pid).processes[job.pid].threads[job.pid].state == "T")
        stopped = stuck(job)
    assert (unknown.code, "give --loader" in unknown.out) == (3, True)
    assert (outcome.code, "stuck on" in outcome.out) == (0, False)
    assert f"other faults, which explain no hang, in {video}" in outcome.out
    assert (excluded.code, "it is excluded" in excluded.out) == (3, True)
    assert (stopped.code, "is stopped" in stopped.out) == (0, True)


@pytest.mark.slow
def test_a_hang_that_cannot_be_run_is_a_prediction_also_in_a_deleted_shard(tmp_path):
    needs("dali")
    shard = tmp_path / "it's a folder" / "shard.tar"
    shard.parent.mkdir()
    with tarfile.open(shard, "w") as archive:
        for number in range(6):
            archive.add(SAMPLES / ("vp9_truncated.mp4" if number == 2 else "vp9_clean.mp4"), f"{number}.mp4")
    with running(tmp_path, "-c", HOLDS.format(40_000), shard) as job:
        shard.unlink()
        outcome = stuck(job, "--loader", "dali-reader", "--device", "cpu", "--max-videos", 2)
    assert (outcome.code, "stuck on" in outcome.out) == (3, False)
    assert f"predicted to hang  {shard}#2.mp4" in outcome.out
    assert "deleted or replaced" in outcome.out
    assert f"vidcheck check {shlex.quote(str(shard.parent))} --loader dali-reader --device cpu" in outcome.out


def test_the_interpreter_is_that_of_the_virtual_environment(tmp_path):
    venv.create(tmp_path / "env", symlinks=True)
    script = f"import sys; sys.path.append({sysconfig.get_path('platlib')!r}); import av; {HOLDS.format(1)}"
    with running(tmp_path, "-c", script, __file__, python="env/bin/python") as job:
        program = program_of(look_at(job.pid).processes[job.pid])
    assert (program.loaders, program.python) == (("pyav",), str(tmp_path / "env/bin/python"))


@pytest.mark.slow
@pytest.mark.parametrize("then", ["while True: sum(range(999))", "queue.Queue().get()"])
def test_a_job_that_computes_or_waits_while_it_holds_a_risky_video_is_only_possible(tmp_path, then):
    needs("decord")
    script = (
        f"import decord, queue, sys\nr = decord.VideoReader(sys.argv[1])\nr[0]\nprint(flush=True)\n{then}"
    )
    with running(tmp_path, "-c", script, SAMPLES / "h264_long_preroll.mp4") as job:
        outcome = stuck(job, "--timeout", 0.3)
    assert (outcome.code, "vidcheck watch" in outcome.out, "stuck on" in outcome.out) == (3, True, False)


@pytest.mark.slow
def test_a_launcher_is_told_how_to_find_the_ranks(tmp_path):
    (tmp_path / "srun").symlink_to(sys.executable)
    with running(tmp_path, "-c", HOLDS.format(1), __file__, python=tmp_path / "srun") as job:
        outcome = stuck(job, interval=0.01)
    assert (outcome.code, "scontrol listpids" in outcome.out) == (3, True)
