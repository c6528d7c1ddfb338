"""python -m benchmarks [NAME...]. Prints the rows of the tables in docs/performance.md."""

import sys

from benchmarks import scale, speed, stored

_ALL = [
    speed.small,
    speed.large,
    speed.psnr,
    speed.loaders,
    speed.quick,
    speed.jobs,
    speed.memory,
    speed.start,
    stored.shard,
    stored.parquet,
    stored.episodes,
]
_BY_NAME = {benchmark.__name__: benchmark for benchmark in [*_ALL, scale.scale]}

if unknown := set(sys.argv[1:]) - _BY_NAME.keys():
    sys.exit(f"there is no benchmark {unknown.pop()}; choose from {', '.join(_BY_NAME)}")
for name in sys.argv[1:] or _BY_NAME:
    _BY_NAME[name]()
