"""Install the loaders that the demo and the tests use, and leave out those without a wheel for this Python.

`make install` runs it. With VIDCHECK_REQUIRE_LOADERS=1, as in CI, none may be left out.
"""

import os
import sys
import tempfile

from vidcheck.loaders.environments import InstallError, install

# By their names after --loader. DALI 2.0.0 is the last release that was seen to decode H.264 without a GPU.
LOADERS = {"dali": "nvidia-dali-cuda120==2.0.0", "decord": "decord", "opencv": "opencv-python-headless"}

if __name__ == "__main__":
    os.environ["PIP_ONLY_BINARY"] = ":all:"
    for name, requirement in LOADERS.items():
        try:
            with tempfile.TemporaryDirectory() as scratch:
                install(sys.executable, [requirement], lambda _: None, scratch)
        except InstallError as error:
            if os.environ.get("VIDCHECK_REQUIRE_LOADERS") == "1":
                raise
            print(f"Left out {name}, as {error}")
