"""What torchcodec does on CUDA, which no machine without it can show."""

import pytest
from support import SAMPLES, check, finding

# The real decoder on the CPU, which says that it fell back, in a process that is told it has a GPU.
FALLS_BACK = """
import sys
if "vidcheck_child" in " ".join(sys.orig_argv):
    from torchcodec import decoders
    class FallsBack(decoders.VideoDecoder):
        def __init__(self, path, device):
            super().__init__(path)
            self._cpu_fallback.status_known = self._cpu_fallback._is_fallback = True
            self._cpu_fallback._video_not_supported = True
    decoders.VideoDecoder = FallsBack
"""


@pytest.mark.simulated
def test_a_silent_fallback_to_the_cpu_is_reported(tmp_path):
    (tmp_path / "sitecustomize.py").write_text(FALLS_BACK)
    env = {"PYTHONPATH": str(tmp_path)}
    record = check(SAMPLES / "h264_clean.mp4", "--device", "gpu", loaders=["torchcodec"], env=env).record
    assert "Video not supported" in finding(record, "cpu-fallback")["message"]
    assert (record["status"], record["loaders"][0]["device"]) == ("warning", "cpu")
