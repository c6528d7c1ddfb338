"""python -m benchmarks [NAME...]. Prints the rows of the tables in docs/performance.md."""

import compileall
import sys
import sysconfig

import vidcheck
from benchmarks import own_cost, scale, speed, stored, watching

_ALL = [
    own_cost.gpu,
    own_cost.noise,
    own_cost.long_video,
    speed.script,
    speed.encode,
    speed.quick,
    speed.checker,
    speed.memory,
    speed.start,
    watching.watch,
    stored.shard,
    stored.parquet,
    stored.episodes,
]
_BY_NAME = {benchmark.__name__: benchmark for benchmark in [*_ALL, scale.scale, scale.ten_million]}

if unknown := set(sys.argv[1:]) - _BY_NAME.keys():
    sys.exit(f"there is no benchmark {unknown.pop()}; choose from {', '.join(_BY_NAME)}")
# As an installer would. `make install` compiles nothing, and a start that must compile its imports is slow.
for folder in (vidcheck.__path__[0], sysconfig.get_path("purelib")):
    compileall.compile_dir(folder, quiet=2, workers=0)
for name in sys.argv[1:] or [benchmark.__name__ for benchmark in _ALL]:
    _BY_NAME[name]()
