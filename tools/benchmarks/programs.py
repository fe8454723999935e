"""Running the binaries and the peers, with the same threads."""

import json
import os
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

# With --small, tensors have this many times fewer entries, and studies as many fewer trials.
SHRINK = 50
# A timing is the best of this many, unless they would together take longer than PATIENCE seconds.
REPEATS = 3
PATIENCE = 20
# Where memory sets the pace, the two sides of a ratio take so many turns.
TURNS = 3
# A child's peak memory starts from its parent's, so a small process stands between.
PEAK_MEMORY = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(1024 * resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""
# Open MPI's settings; other MPIs ignore them. Unbound, ranks have the cores that threads have.
OPEN_MPI = {
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
    "OMPI_MCA_hwloc_base_binding_policy": "none",
}
AS_ROOT = {"OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1"}


@dataclass(frozen=True)
class Outcome:
    """The JSON that a process printed, and its wall time from start to exit."""

    result: Any
    seconds: float


@dataclass(frozen=True)
class Bench:
    binaries: Path
    # Called only by the rows that need it, since it may have to build.
    find_baseline: Callable[[], Path]
    folder: Path
    threads: int
    small: bool

    def baseline(self) -> "Bench":
        """The same bench, with the `tpca` to beat."""
        return replace(self, binaries=self.find_baseline())

    def side(self, n: int, k: int) -> int:
        return max(round(n / SHRINK ** (1 / k)), min(n, 4)) if self.small else n

    def count(self, trials: int) -> int:
        return max(trials // SHRINK, 2) if self.small else trials

    def in_turns(self, *timings: Callable[[], float]) -> list[float]:
        """The median of each timing. They take turns, so that a busy spell falls on all alike."""
        turns = [[timing() for timing in timings] for _ in range(1 if self.small else TURNS)]
        return [statistics.median(times) for times in zip(*turns, strict=True)]

    def tpca(self, line: str, ranks: int = 0) -> Outcome:
        """Runs `tpca` once, or `tpca-dist` if `ranks` are given."""
        return self._run(self._command(line, ranks), ranks)

    def repeated(self, line: str, ranks: int = 0) -> list[Outcome]:
        return self._repeat(self._command(line, ranks), ranks)

    def best(self, line: str, ranks: int = 0) -> Outcome:
        return min(self.repeated(line, ranks), key=lambda run: run.seconds)

    def peak_memory(self, line: str, ranks: int = 0) -> float:
        """The largest resident size of any one rank, in bytes."""
        wrapper = [sys.executable, "-S", "-c", PEAK_MEMORY]
        return float(self._run(wrapper + self._command(line, ranks), ranks).result)

    def library(self, cells: bytes, n: int, k: int) -> tuple[int, float]:
        """The spikes that the library finds in an array, and its best time."""
        command = [str(self.binaries / "examples/timed"), str(n), str(k)]
        environment = os.environ | {"RAYON_NUM_THREADS": str(self.threads)}
        runs = (
            subprocess.check_output(command, input=cells, env=environment) for _ in range(REPEATS)
        )
        return min((int(found), float(seconds)) for found, seconds in map(json.loads, runs))

    def peer(self, function: str, *arguments: object, ranks: int = 0) -> Any:
        """What a function of peers.py returns, in a process of its own."""
        return self.peer_run(function, *arguments, ranks=ranks).result

    def peer_run(self, function: str, *arguments: object, ranks: int = 0) -> Outcome:
        return self._run(self._peer(function, arguments, ranks), ranks)

    def peer_process(self, function: str, *arguments: object) -> float:
        """The best wall time of such a process."""
        return min(run.seconds for run in self._repeat(self._peer(function, arguments, 0), 0))

    def clear(self) -> None:
        shutil.rmtree(self.folder)
        self.folder.mkdir()

    def _share(self, ranks: int) -> str:
        return str(max(self.threads // max(ranks, 1), 1))

    def _command(self, line: str, ranks: int) -> list[str]:
        program = self.binaries / ("tpca-dist" if ranks else "tpca")
        flags = ["--json", "--quiet", "--scratch", ".", "--threads", self._share(ranks)]
        return [*launcher(ranks), str(program), *line.split(), *flags]

    def _peer(self, function: str, arguments: tuple[object, ...], ranks: int) -> list[str]:
        module = [sys.executable, "-m", "benchmarks.peers"]
        return [*launcher(ranks), *module, function, json.dumps(arguments)]

    def _repeat(self, command: list[str], ranks: int) -> list[Outcome]:
        runs = [self._run(command, ranks)]
        while len(runs) < REPEATS and runs[-1].seconds * (len(runs) + 1) < PATIENCE:
            runs.append(self._run(command, ranks))
        return runs

    def _run(self, command: list[str], ranks: int) -> Outcome:
        settings = OPEN_MPI | (AS_ROOT if os.geteuid() == 0 else {})
        environment = os.environ | settings | {"OPENBLAS_NUM_THREADS": self._share(ranks)}
        started = time.perf_counter()
        printed = subprocess.check_output(command, cwd=self.folder, env=environment)
        seconds = time.perf_counter() - started
        return Outcome(json.loads(printed), seconds)


def launcher(ranks: int) -> list[str]:
    return ["mpirun", "-n", str(ranks)] if ranks else []
