"""One step of the iteration, against NumPy and against the hardware. Sides are ragged on purpose."""

import math
from collections.abc import Iterator
from functools import partial

from . import machine
from .machine import folded_bytes
from .programs import Bench, Outcome
from .report import Row, either, faster, no_slower, share

# For each order: sides that make tensors of about 1.5 GB.
SIDES = {"f64": {3: 577, 4: 117, 5: 45}, "f32": {3: 727, 4: 139, 5: 52}}
# For each order: how many times NumPy's speed is due from 32 starts.
MANY_STARTS = {3: 3, 4: 7}
# Enough steps are taken to read about this many bytes, but no more than MOST_STEPS.
WORK = 1e10
MOST_STEPS = 20_000


def per_step(run: Outcome) -> float:
    timings = run.result["timings"]
    return float((timings["contraction"] + timings["communication"]) / timings["passes"])


def step(
    bench: Bench, n: int, k: int, dtype: str = "f64", starts: int = 1, ranks: int = 0
) -> float:
    steps = min(max(int(WORK / folded_bytes(n, k, dtype) / max(starts / 8, 1)), 5), MOST_STEPS)
    model = f"simulate --n {n} --k {k} --precision {dtype}"
    method = f"--init random --starts {starts} --tol 0 --max-iter {bench.count(steps)}"
    return min(map(per_step, bench.repeated(f"{model} {method}", ranks)))


def reading(work: str, ours: float, size: int, bandwidth: float) -> Row:
    return share(work, size / ours, bandwidth, "GB/s", 0.9)


def folded(work: str, k: int, size: int, ours: float, peer: float, bandwidth: float) -> Row:
    """Folding leaves 1/(k-1)! of NumPy's bytes, and no step is faster than the reading of those."""
    gain = faster(work, ours, peer, math.factorial(k - 1))
    return either(work, gain, reading(work, ours, size, bandwidth))


def one_start(bench: Bench, side: int, k: int, dtype: str) -> Row:
    n = bench.side(side, k)
    times = bench.in_turns(
        partial(step, bench, n, k, dtype),
        partial(bench.peer, "step", n, k, dtype, 1),
        partial(machine.bandwidth, bench),
    )
    return folded(f"k={k}, n={n}, {dtype}", k, folded_bytes(n, k, dtype), *times)


def large(bench: Bench) -> Iterator[Row]:
    """A step on a tensor too large for the cache, against NumPy and the read bandwidth"""
    for dtype, sides in SIDES.items():
        for k, n in sides.items():
            yield one_start(bench, n, k, dtype)
    yield one_start(bench, 1200, 3, "f32")
    yield one_start(bench, 11_003, 2, "f64")
    # NumPy would need 38 GB for this one.
    n = bench.side(41, 6)
    ours, bandwidth = bench.in_turns(partial(step, bench, n, 6), partial(machine.bandwidth, bench))
    yield reading(f"k=6, n={n}, f64: the bandwidth alone", ours, folded_bytes(n, 6), bandwidth)


def cached(bench: Bench) -> Iterator[Row]:
    """A step on a tensor that fits the cache, against NumPy"""
    sizes = [(10, 3), (37, 3), (101, 3), (10, 4), (29, 4), (13, 5), (10, 6), (1200, 2)]
    for n, k, dtype in [*((n, k, "f64") for n, k in sizes), (101, 3, "f32"), (29, 4, "f32")]:
        ours, peer = bench.in_turns(
            partial(step, bench, n, k, dtype), partial(bench.peer, "step", n, k, dtype, 1)
        )
        yield faster(f"k={k}, n={n}, {dtype}", ours, peer, 2 if k > 2 else None)


def blocks(bench: Bench) -> Iterator[Row]:
    """A step of many starts, against the lower of two rooflines: dgemm and the read bandwidth"""
    for k, goal in MANY_STARTS.items():
        n, counts = bench.side(SIDES["f64"][k], k), (8, 19, 32, 64)
        bandwidth, flops, peer, *times = bench.in_turns(
            partial(machine.bandwidth, bench),
            partial(machine.flops, bench),
            partial(bench.peer, "step", n, k, "f64", 32),
            *(partial(step, bench, n, k, starts=starts) for starts in counts),
        )
        for starts, ours in zip(counts, times, strict=True):
            work, size = f"k={k}, n={n}, {starts} starts", folded_bytes(n, k)
            done = 2 * starts * size / 8
            roofline, bound = min((flops, "dgemm"), (done / size * bandwidth, "the bandwidth"))
            yield share(f"{work}: {bound}", done / ours, roofline, "Gflop/s", 0.8)
            if starts == 32:
                yield faster(f"{work}: NumPy", ours, peer, goal)


def ranks(bench: Bench) -> Iterator[Row]:
    """A step on two ranks, with its allreduce"""
    for k, side in SIDES["f64"].items():
        yield from two_ranks(bench, bench.side(side, k), k)


def two_ranks(bench: Bench, n: int, k: int) -> Iterator[Row]:
    ours, alone, peer, bandwidth = bench.in_turns(
        lambda: step(bench, n, k, ranks=2),
        lambda: step(bench, n, k),
        lambda: bench.peer("distributed_step", n, k, ranks=2),
        lambda: machine.bandwidth(bench),
    )
    work = f"k={k}, n={n}: NumPy with mpi4py, and the bandwidth"
    yield folded(work, k, folded_bytes(n, k), ours, peer, bandwidth)
    yield no_slower(f"k={k}, n={n}: one process of tpca", ours, alone, 1.1)
