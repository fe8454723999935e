"""The Python package. Each measure runs in a fresh process, with both of its sides in that one."""

import json
import os
import resource
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from . import tensors
from .machine import folded_bytes
from .programs import Bench
from .report import Row, faster, seconds, verdict, within

IMPORT = """
import time, numpy
started = time.perf_counter()
import tpca
print(time.perf_counter() - started)
"""
# Arrays of side n that are read in place.
ARRAYS: dict[str, Callable[[int], tensors.Array]] = {
    "f64": lambda n: np.empty((n, n, n)),
    "f32 in Fortran order": lambda n: np.empty((n, n, n), np.float32, "F"),
    "int16, every other entry": lambda n: np.empty((n, n, 2 * n), np.int16)[:, :, ::2],
}


def timed(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def planted(n: int) -> tensors.Array:
    return tensors.spiked(np.random.default_rng(1), n, 3, [3 * n**0.25]).cells


def against_tensorly(n: int, threads: int, calls: int) -> list[float]:
    """The median time of each. OpenBLAS's threads spin after a call, so the two do not take turns."""
    from tensorly.decomposition import symmetric_power_iteration

    import tpca

    x = planted(n)
    if len(tpca.fit(x).vectors) != 1:
        raise RuntimeError(f"fit did not find the one spike at n={n}")
    sides = [lambda: tpca.fit(x, threads=threads), lambda: symmetric_power_iteration(x)]
    return [statistics.median(timed(side) for _ in range(calls)) for side in sides]


def overhead(threads: int, calls: int) -> float:
    """The median of a call's time, less what the Rust function has timed of itself."""
    import tpca

    x, extras = planted(25), []
    for _ in range(calls):
        started = time.perf_counter()
        fit = tpca.fit(x, threads=threads)
        extras.append(time.perf_counter() - started - fit.timings["total"])
        # Or the next call would be charged with freeing the JSON that was just parsed.
        del fit
    return float(statistics.median(extras))


def growth(n: int, kind: str, threads: int) -> float:
    """The bytes by which a fit raises the peak of a process that holds its array."""
    import tpca

    x, rng = ARRAYS[kind](n), np.random.default_rng(1)
    for slab in x:
        slab[...] = 100 * rng.normal(size=(n, n)) + 3
    with open("/proc/self/statm") as status:
        before = int(status.read().split()[1]) * resource.getpagesize()
    tpca.fit(x, threads=threads, quiet=True)
    with open("/proc/self/status") as status:
        return 1024 * int(status.read().split("VmHWM:")[1].split()[0]) - before


def measure(bench: Bench, *arguments: str) -> Any:
    environment = os.environ | {"OPENBLAS_NUM_THREADS": str(bench.threads)}
    command = [sys.executable, *arguments]
    return json.loads(subprocess.check_output(command, cwd=bench.folder, env=environment))


def call(bench: Bench, function: Callable[..., Any], *arguments: object) -> Any:
    return measure(bench, "-m", __name__, function.__name__, json.dumps(arguments))


def under(work: str, time: float, limit: float) -> Row:
    return Row(work, seconds(time), goal=f"< {seconds(limit)}", verdict=verdict(time < limit))


def python(bench: Bench) -> Iterator[Row]:
    """The Python package, against the call of TensorLy's default in the same process"""
    wheels = sorted(bench.binaries.glob("tpca-*.whl"), key=os.path.getmtime)
    if not wheels:
        raise RuntimeError(f"there is no wheel in {bench.binaries}")
    install = ["-m", "pip", "install", "--quiet", "--disable-pip-version-check", "--no-deps"]
    subprocess.run([sys.executable, *install, "--target", bench.folder, wheels[-1]], check=True)

    for side, calls, goal in [(25, 300, 10), (300, 3, 100)]:
        n = bench.side(side, 3)
        ours, peer = call(bench, against_tensorly, n, bench.threads, calls)
        yield faster(f"`tpca.fit`, k=3, n={n}", ours, peer, goal)
    yield under(
        "A call, beyond the Rust function", call(bench, overhead, bench.threads, 1000), 1e-4
    )
    imports = statistics.median(measure(bench, "-c", IMPORT) for _ in range(5))
    yield under("`import tpca`, after NumPy", imports, 0.02)
    n = bench.side(450, 3)
    for kind in ARRAYS:
        folded = folded_bytes(n, 3, "f32" if kind.startswith("f32") else "f64")
        peak = call(bench, growth, n, kind, bench.threads)
        yield within(f"Memory beyond the array: n={n}, {kind}", peak, 1.1 * folded + 1e8)


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](*json.loads(sys.argv[2]))))
