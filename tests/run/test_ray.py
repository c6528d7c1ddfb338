"""On a real Ray cluster."""

import json
import os
import re
import socket
import subprocess
import sys
import uuid
from pathlib import Path
from types import SimpleNamespace

import conftest
import pytest
from storage import shard
from support import ROOT, SAMPLES, VIDCHECK, check, processes_marked, stand_in, started, vidcheck, wait_until

from vidcheck.errors import CannotCheckError
from vidcheck.results.settings import Settings
from vidcheck.run.ray_pool import (
    RayPool,
    Setup,
    _resources_at_full_size,
    _why_task_failed,
    gpus_per_task,
    without_usage_reporter,
)

NAMES = ["h264_clean.mp4", "h264_edit_list.mp4", "error_page.mp4", "vp9_truncated.mp4"]


def comparable(records):
    """Without what depends on the clock."""
    timeless = (
        {**record, "checked_at_ns": None, "loaders": [{**one, "speed": None} for one in record["loaders"]]}
        for record in records
    )
    return sorted(timeless, key=lambda record: record["path"])


@pytest.mark.ray
def test_a_node_killed_in_mid_run_changes_no_result(corpus, monkeypatch):
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
    from ray.cluster_utils import Cluster

    root = corpus({f"{copy}/{name}": name for copy in range(3) for name in NAMES})
    loaders = ["dali", stand_in("Plods")]  # slow enough that both nodes are busy at the kill
    node = {"num_cpus": 1, "object_store_memory": 100 << 20, "node_ip_address": "127.0.0.1"}
    with without_usage_reporter():
        cluster = Cluster(initialize_head=True, head_node_args={**node, "include_dashboard": False})
    try:
        monkeypatch.setenv("VIDCHECK_TEST_MARK", mark := uuid.uuid4().hex)
        doomed = cluster.add_node(**node)
        monkeypatch.delenv("VIDCHECK_TEST_MARK")

        def doomed_workers():
            return processes_marked(mark, running="worker_main")

        flags = [word for loader in loaders for word in ("--loader", loader)]
        command = [*VIDCHECK, "check", root, *flags, "--format", "jsonl", "--ray", cluster.address]
        with started(command, stdout=subprocess.PIPE) as process:
            lines = [process.stdout.readline() for _ in range(3)]
            wait_until(doomed_workers)
            cluster.remove_node(doomed, allow_graceful=False)
            lines += process.stdout
        wait_until(lambda: not doomed_workers())
    finally:
        cluster.shutdown()
    assert comparable(map(json.loads, lines)) == comparable(check(root, loaders=loaders).lines)


@pytest.mark.ray
def test_ray_local_starts_ray_here_and_leaves_nothing(corpus):
    root = corpus(*NAMES, {os.fsdecode(b"caf\xe9.mp4"): NAMES[0]})
    outcome = check(root, "--ray", "local", env={"VIDCHECK_TEST_MARK": (mark := uuid.uuid4().hex)})
    assert (outcome.code, comparable(outcome.lines)) == (1, comparable(check(root).lines))
    wait_until(lambda: not processes_marked(mark))


def unroutable_attempts():
    """How often the kernel has found no IPv4 route for a process of this network namespace."""
    lines = Path("/proc/net/snmp").read_text().splitlines()
    names, counts = (line.split() for line in lines if line.startswith("Ip:"))
    return int(counts[names.index("OutNoRoutes")])


@pytest.mark.ray
def test_ray_local_asks_no_address_beyond_loopback(corpus):
    before = unroutable_attempts()
    outcome = check(corpus(NAMES[0]), "--ray", "local", loaders=["decord"])
    assert (outcome.code, unroutable_attempts() - before) == (0, 0)


def test_a_ray_test_is_refused_beside_another_interface(monkeypatch):
    item = SimpleNamespace(get_closest_marker=lambda name: name == "ray")
    monkeypatch.setattr(socket, "if_nameindex", lambda: [(1, "lo")])
    conftest.pytest_runtest_setup(item)
    monkeypatch.setattr(socket, "if_nameindex", lambda: [(1, "lo"), (2, "eth0")])
    with pytest.raises(pytest.fail.Exception, match=r"also eth0\. Use `make test-ray`"):
        conftest.pytest_runtest_setup(item)


@pytest.mark.ray
def test_an_address_with_no_cluster_is_refused_at_once(corpus):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{unused.getsockname()[1]}"
        outcome = check(corpus(NAMES[0]), "--ray", address, env={"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"})
    assert (outcome.code, "no Ray cluster answers" in outcome.err) == (3, True)


@pytest.mark.parametrize(
    ("settings", "resources", "gpus"),
    [
        (Settings(), {"CPU": 32, "GPU": 2}, 0.25),
        (Settings(), {"CPU": 4, "GPU": 2}, 0.5),
        (Settings(), {"CPU": 4}, 0),
        (Settings(device="cpu"), {"CPU": 4, "GPU": 2}, 0),
        (Settings(loaders=("decord",)), {"CPU": 4, "GPU": 2}, 0),
    ],
)
def test_only_a_loader_that_uses_a_gpu_asks_ray_for_one(settings, resources, gpus):
    assert gpus_per_task(settings, resources) == gpus


@pytest.mark.parametrize(("at_most", "gpus"), [({"CPU": 66, "GPU": 8}, 0.25), ({"CPU": 66}, 0), (None, 0)])
def test_gpu_nodes_that_scale_from_zero_are_asked_for(at_most, gpus):
    state = SimpleNamespace(state=SimpleNamespace(get_max_resources_from_cluster_config=lambda: at_most))
    ray = SimpleNamespace(cluster_resources=lambda: {"CPU": 2}, _private=SimpleNamespace(state=state))
    assert gpus_per_task(Settings(), _resources_at_full_size(ray)) == gpus


@pytest.mark.ray
def test_a_workers_own_exception_and_a_failed_upload_are_shown(monkeypatch):
    import ray

    raised = ray.exceptions.RayTaskError("serve", "Traceback", PermissionError("no scratch here"))
    assert (
        _why_task_failed(raised.as_instanceof_cause())
        == "a Ray worker raised PermissionError: no scratch here"
    )

    def refuse(*_, **__):
        raise ray.exceptions.RuntimeEnvSetupError("Package size (600MiB) exceeds the maximum size.")

    monkeypatch.setattr(ray, "init", refuse)
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
    with pytest.raises(CannotCheckError, match=r"exceeds the maximum size.*from an empty folder"):
        RayPool("auto", Setup(Settings(), None, "/"), 1, print, print)


@pytest.mark.ray
def test_shards_ignores_and_together_give_what_they_give_here(tmp_path):
    members = {name: SAMPLES / name for name in [*NAMES[:3], "vp9_clean.mp4"]}
    flags = [shard(tmp_path / "s.tar", members), "--together", "--ignore", "edit-list"]
    here, on_ray = (check(*flags, *more, loaders=["decord"]) for more in ([], ["--ray", "local"]))
    assert comparable(on_ray.lines) == comparable(here.lines)
    assert (on_ray.records["s.tar#h264_edit_list.mp4"]["status"], "together" in on_ray.err) == (
        "warning",
        True,
    )


@pytest.mark.ray
def test_fix_spreads_over_ray(corpus, tmp_path):
    check(corpus(*NAMES[:2]), "--out", tmp_path / "run", loaders=["decord"])
    done = vidcheck("fix", tmp_path / "run", "--dest", tmp_path / "ready", "--whole", "--ray", "local")
    assert (done.code, "1 as they were, 1 mended" in done.out) == (0, True)


@pytest.mark.ray
def test_the_manuals_checker_works_under_map_batches(corpus, tmp_path):
    corpus(*NAMES[:2], folder="videos")
    (example,) = re.findall(r"```python\n(import ray.*?)```", (ROOT / "docs/scale.md").read_text(), re.DOTALL)
    start = (
        "import ray; from vidcheck.run.ray_pool import without_usage_reporter\n"
        "with without_usage_reporter():\n"
        "    ray.init('local', num_cpus=4, include_dashboard=False, object_store_memory=200 << 20)\n"
    )
    variables = {**os.environ, "RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
    command = [sys.executable, "-c", start + example]
    done = subprocess.run(command, cwd=tmp_path, env=variables, capture_output=True, text=True, timeout=300)
    assert "h264_clean.mp4 ok" in done.stdout, done.stderr
    assert "h264_edit_list.mp4 error" in done.stdout
