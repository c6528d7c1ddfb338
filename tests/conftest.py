import os
import shutil
import socket

# As in a worker. With a thread for each core, checks in the tests' own processes crawl under xdist.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
# Or each loader's process would compile what it imports anew.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)

import pytest
from left_out import LEFT_OUT, NOTICE
from support import SAMPLES

from vidcheck.system.driver import find_driver


@pytest.fixture(autouse=True, scope="session")
def _private_state(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))
        for activated in ("VIRTUAL_ENV", "CONDA_PREFIX"):  # or its loaders would join those under test
            patch.delenv(activated, raising=False)
        yield


def pytest_terminal_summary(terminalreporter):
    if LEFT_OUT:
        terminalreporter.line(f"{NOTICE} The tests that need them were skipped.", yellow=True)


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not find_driver().gpus:
        (pytest.fail if os.environ.get("VIDCHECK_REQUIRE_GPU") == "1" else pytest.skip)("no GPU is visible")
    if item.get_closest_marker("ray"):
        others = [name for _, name in socket.if_nameindex() if name != "lo"]
        if others:
            pytest.fail(
                "Ray can ask cloud metadata addresses, so its tests run only where loopback is the one "
                f"network interface. Here there is also {', '.join(others)}. Use `make test-ray`.",
                pytrace=False,
            )


@pytest.fixture
def corpus(tmp_path):
    """Makes a folder of samples, given by name or as {new name: sample}."""

    def make(*names, folder="corpus"):
        root = tmp_path / folder
        root.mkdir(parents=True, exist_ok=True)
        for entry in names:
            for name, sample in (entry if isinstance(entry, dict) else {entry: entry}).items():
                (root / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(SAMPLES / sample, root / name)
        return root

    return make
