"""What only a GPU can show."""

import pytest
from support import SAMPLES, check, findings, result

pytestmark = pytest.mark.gpu

DALI = ["dali-reader", "dali-experimental", "dali-decoder"]


@pytest.mark.parametrize("name", ["h264_clean.mp4", "vp9_clean.mp4", "h264_nearly_still.mp4"])
def test_every_gpu_path_agrees_on_a_healthy_video(name):
    record = check(SAMPLES / name, "--device", "gpu", loaders=DALI).record
    seen = [(entry["device"], entry["outcome"], entry["frames_decoded"]) for entry in record["loaders"]]
    assert seen == [("gpu", "agrees", 72)] * 3, record["findings"]


def test_the_forecast_matches_the_real_reader():
    forecast = check(SAMPLES, "--quick", loaders=["dali"]).records
    real = check(SAMPLES, "--device", "gpu", "--timeout", 5, loaders=["dali-reader"]).records
    missed = {}
    for path, record in real.items():
        predicted = {found["code"] for found in findings(forecast[path], loader="dali-reader")}
        if record["loaders"] and "unpredictable" not in predicted:
            outcome = result(record, "dali-reader")["outcome"]
            if bool(predicted) == (outcome == "agrees"):
                missed[path] = (predicted, outcome)
    assert missed == {}
