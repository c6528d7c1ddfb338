"""Each of torch's smooth resizes is a known one, in floats as torchvision runs it and in bytes."""

import pytest
from in_process import check_in_process
from make_samples import encode, numbered
from stand_ins import Faithful

pytestmark = [pytest.mark.torch, pytest.mark.xdist_group("torch resizes")]


@pytest.mark.parametrize("in_floats", [True, False])
@pytest.mark.parametrize("antialias", [True, False])
@pytest.mark.parametrize("mode", ["bilinear", "bicubic"])
def test_it_agrees(mode, antialias, in_floats, tmp_path):
    import torch

    class Resizes(Faithful):
        def frame(self, index):
            picture = torch.from_numpy(self.frames[index])[None].permute(0, 3, 1, 2)
            picture = picture.float() if in_floats else picture
            resized = torch.nn.functional.interpolate(picture, (196, 224), mode=mode, antialias=antialias)
            return resized.clamp(0, 255).round().byte()[0].permute(1, 2, 0).numpy()

    record, _ = check_in_process(encode(tmp_path / "a.mp4", numbered(4)), Resizes)
    assert (record.loaders[0].outcome, [one.code for one in record.findings if one.loader]) == (
        "agrees",
        ["resized"],
    )
