"""python -m benchmarks [FAMILY ...] [--quick] [--only TEXT] [--repeats N]"""

import argparse
import importlib
import pkgutil
import warnings
from pathlib import Path

from benchmarks import families
from benchmarks.harness import Options, describe_machine

names = [module.name for module in pkgutil.iter_modules(families.__path__)]
parser = argparse.ArgumentParser(prog="python -m benchmarks")
parser.add_argument("families", nargs="*", help=f"any of {', '.join(names)}; all by default")
parser.add_argument("--quick", action="store_true", help="leave out the large cases")
parser.add_argument("--only", default="", help="run the cases whose name holds this text")
parser.add_argument("--repeats", type=int, default=3, help="timings behind each median")
parser.add_argument("--seed", type=int, help="accuracy: split by this seed, and rerun the peers")
parser.add_argument("--resume", type=Path, help="accuracy: a file that keeps results between runs")
arguments = parser.parse_args()
if unknown := set(arguments.families) - set(names):
    parser.error(f"no such family: {', '.join(unknown)}")

warnings.simplefilter("ignore")
print(describe_machine())
for name in arguments.families or names:
    module = importlib.import_module(f"benchmarks.families.{name}")
    module.main(Options(*(getattr(arguments, field) for field in Options._fields)))
