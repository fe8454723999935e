"""Runs the chosen groups of rows, and prints them as Markdown tables."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from . import (
    answers,
    baseline,
    families,
    files,
    fitting,
    machine,
    python,
    samples,
    sparse,
    steps,
    studies,
    unbounded,
)
from .programs import Bench
from .report import Row, print_table

ROOT = Path(__file__).parents[2]
GROUPS: list[Callable[[Bench], Iterator[Row]]] = [
    steps.large,
    steps.cached,
    steps.blocks,
    steps.ranks,
    fitting.search,
    files.fit,
    files.library,
    python.python,
    files.given,
    files.writing,
    files.loading,
    files.memory,
    files.growth,
    sparse.edges,
    unbounded.streaming,
    studies.trials,
    studies.dense,
    studies.simulators,
    studies.known,
    studies.calibration,
    answers.agreement,
    answers.recovery,
    answers.exact,
    answers.noise,
    answers.coverage,
    families.crossed,
    samples.clustering,
    samples.topics,
    samples.unmixing,
    samples.millions,
    samples.communities,
    samples.baskets,
    samples.sources,
    unbounded.huge,
]


def main() -> int:
    groups = {group.__name__: group for group in GROUPS}
    listing = "".join(f"\n  {name:12} {group.__doc__}" for name, group in groups.items())
    parser = argparse.ArgumentParser(
        prog="tools/bench",
        description="Prints each goal beside what is measured. Exits with 1 if one is missed.",
        epilog=f"groups (all by default):{listing}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    option = parser.add_argument
    option("groups", nargs="*", metavar="GROUP")
    option("--small", action="store_true", help="only check that the rows run")
    option("--threads", type=int, default=len(os.sched_getaffinity(0)))
    option("--folder", type=Path, help="for the files [target/]; huge needs 30 GB")
    option("--binaries", type=Path, help="time these, and their wheel, instead of building")
    option("--baseline", type=Path, help="the folder of a tpca to beat [release 0.1, built once]")
    flags = parser.parse_args()
    if unknown := set(flags.groups) - set(groups):
        parser.error(f"no group is called {', '.join(unknown)}: see --help")

    target = Path(os.environ["CARGO_TARGET_DIR"]).resolve()
    if not flags.binaries:
        build = "build --locked --release -p tpca -p mpirun-driver -p tpca-inference -p tpca-python"
        targets = "--lib --bins --example timed -- --auditwheel skip"
        wheel = [str(ROOT / "tools/wheel"), str(target / "release")]
        subprocess.run([*wheel, *build.split(), *targets.split()], stdout=sys.stderr, check=True)
    binaries = (flags.binaries or target / "release").resolve()

    def find_baseline() -> Path:
        return Path(flags.baseline or baseline.build(ROOT, target)).resolve()

    rows: list[Row] = []
    with tempfile.TemporaryDirectory(dir=flags.folder or target) as folder:
        bench = Bench(binaries, find_baseline, Path(folder).resolve(), flags.threads, flags.small)
        print(machine.describe(bench), flush=True)
        for name in flags.groups or groups:
            started = time.perf_counter()
            rows += print_table(f"{groups[name].__doc__} (`{name}`)", groups[name](bench))
            bench.clear()
            print(f"[{name}: {time.perf_counter() - started:.0f} s]", file=sys.stderr)
    if flags.small:
        print("\nThese sizes are too small for the verdicts to mean anything.")
        return 0
    missed = sum(row.missed for row in rows)
    print(f"\n{missed} of {sum(bool(row.goal) for row in rows)} goals missed.")
    return 1 if missed else 0


sys.exit(main())
