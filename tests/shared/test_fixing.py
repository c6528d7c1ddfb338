"""Every shared video that has lost no frames is mended for all four loaders."""

import pytest
from support import SHARED, barcodes, check, vidcheck

pytestmark = pytest.mark.shared

LOADERS_OWN = {"h264_one_frame.mp4", "-video-with-dash-.mp4"}


@pytest.mark.parametrize("name", ["fault-videos", "real-videos"])
def test_all_are_mended(name, tmp_path):
    loaders = ["dali", "decord", "opencv", "torchcodec"]
    records = check(
        SHARED / name, "--device", "cpu", "--timeout", 10, "--out", tmp_path / "run", loaders=loaders
    ).records
    repairs = vidcheck("fix", tmp_path / "run", "--dest", tmp_path / "fixed", "--format", "jsonl").records
    for path, record in records.items():
        repair, fails = repairs[path], any(entry["outcome"] != "agrees" for entry in record["loaders"])
        if path in LOADERS_OWN:
            assert "loader's own" in repair["reason"]
        elif repair["outcome"] == "frames-gone":
            assert not record["frames"] or any(word in path for word in ("truncated", "dropped", "zeroed"))
        elif fails:
            assert repair["fixed"], repair
        if repair["fixed"] and name == "fault-videos" and "tiny_motion" not in path:
            assert barcodes(repair["output"]) == barcodes(SHARED / name / path)
