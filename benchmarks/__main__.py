"""Time every feature: python -m benchmarks [AREA ...] [--cases DIR] [--baselines DIR] [--large] [--seed N]"""

import argparse
import importlib
import os
import tempfile
from pathlib import Path


def main() -> None:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # before numpy is imported
    from benchmarks.harness import Bench

    files = sorted(Path(__file__).parent.glob("[a-z]*.py"))
    areas = [file.stem for file in files if "\ndef run(" in file.read_text(encoding="utf-8")]
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("areas", nargs="*", metavar="AREA", help=f"any of {', '.join(areas)} (default: all)")
    parser.add_argument("--cases", type=Path, metavar="DIR", help="a folder of outside networks")
    parser.add_argument("--baselines", type=Path, metavar="DIR", help="a folder of float scripts to compare with")
    parser.add_argument("--large", action="store_true", help="include the runs that take minutes")
    parser.add_argument("--seed", type=int, default=int.from_bytes(os.urandom(2)), help="default: a fresh one")
    args = parser.parse_args()
    if unknown := set(args.areas) - set(areas):
        parser.error(f"there is no area {min(unknown)}; choose from {', '.join(areas)}")
    print(f"seed {args.seed}")
    with tempfile.TemporaryDirectory() as scratch:
        for area in args.areas or areas:
            print(area, flush=True)
            bench = Bench(args.cases, args.seed, args.large, Path(scratch), args.baselines)
            importlib.import_module(f"benchmarks.{area}").run(bench)


main()
