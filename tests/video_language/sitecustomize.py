"""Lets PyPI's torchvision, which is built for CUDA, be imported beside a CPU torch.

It then finds none of its operators, and the resize needs none.
"""

import importlib.metadata
import sys


class DefinesOperators:
    def find_spec(self, name, *_):
        if name == "torchvision._meta_registrations":
            import torch

            if torch.version.cuda is None and "+cpu" not in importlib.metadata.version("torchvision"):
                for operator in ("nms", "qnms"):
                    torch.library.define(
                        f"torchvision::{operator}", "(Tensor a, Tensor b, float c) -> Tensor"
                    )


sys.meta_path.insert(0, DefinesOperators())
