"""One step of the iteration, against NumPy and against the hardware. Sides are ragged on purpose."""

from collections.abc import Callable, Iterator

from . import machine
from .machine import folded_bytes
from .programs import Bench, Outcome
from .report import Row, faster, no_slower, share

# For each order: sides that make tensors of about 1.5 GB, and how many times NumPy's speed is due.
SIDES = {"f64": {3: 577, 4: 117, 5: 45}, "f32": {3: 727, 4: 139, 5: 52}}
ONE_START = {3: 2.5, 4: 7, 5: 15}
MANY_STARTS = {3: 3, 4: 7}
# Enough steps are taken to read about this many bytes, but no more than MOST_STEPS.
WORK = 1e10
MOST_STEPS = 20_000
TURNS = 2


def per_step(runs: list[Outcome]) -> float:
    timings = (run.result["timings"] for run in runs)
    return float(min((t["contraction"] + t["communication"]) / t["passes"] for t in timings))


def in_turns(*timings: Callable[[], float]) -> list[float]:
    """The best of each timing. They take turns, so that a busy moment does not fall on one alone."""
    turns = [[timing() for timing in timings] for _ in range(TURNS)]
    return [min(times) for times in zip(*turns, strict=True)]


def step(
    bench: Bench, n: int, k: int, dtype: str = "f64", starts: int = 1, ranks: int = 0
) -> float:
    steps = min(max(int(WORK / folded_bytes(n, k, dtype) / max(starts / 8, 1)), 5), MOST_STEPS)
    model = f"simulate --n {n} --k {k} --precision {dtype}"
    method = f"--init random --starts {starts} --tol 0 --max-iter {bench.count(steps)}"
    return per_step(bench.repeated(f"{model} {method}", ranks))


def one_start(bench: Bench, n: int, k: int, dtype: str) -> Iterator[Row]:
    n = bench.side(n, k)
    work, size = f"k={k}, n={n}, {dtype}", folded_bytes(n, k, dtype)
    ours, floor, peer = in_turns(
        lambda: step(bench, n, k, dtype),
        lambda: size / machine.bandwidth(bench),
        lambda: bench.peer("step", n, k, dtype, 1) if k in ONE_START else 0,
    )
    if k in ONE_START:
        yield faster(f"{work}: NumPy", ours, peer, ONE_START[k], floor)
    yield share(f"{work}: read bandwidth", size / ours, size / floor, "GB/s", 0.9)


def large(bench: Bench) -> Iterator[Row]:
    """A step on a tensor too large for the cache"""
    for dtype, sides in SIDES.items():
        for k, n in sides.items():
            yield from one_start(bench, n, k, dtype)
    yield from one_start(bench, 1200, 3, "f32")
    yield from one_start(bench, 11_003, 2, "f64")
    yield from one_start(bench, 41, 6, "f64")


def cached(bench: Bench) -> Iterator[Row]:
    """A step on a tensor that fits the cache, against NumPy"""
    sizes = [(10, 3), (37, 3), (101, 3), (10, 4), (29, 4), (13, 5), (10, 6), (1200, 2)]
    for n, k, dtype in [*((n, k, "f64") for n, k in sizes), (101, 3, "f32"), (29, 4, "f32")]:
        ours, peer = step(bench, n, k, dtype), bench.peer("step", n, k, dtype, 1)
        yield faster(f"k={k}, n={n}, {dtype}", ours, peer, 2 if k > 2 else None)


def blocks(bench: Bench) -> Iterator[Row]:
    """A step of many starts"""
    bandwidth, flops = machine.bandwidth(bench), machine.flops(bench)
    for k, goal in MANY_STARTS.items():
        n = bench.side(SIDES["f64"][k], k)
        for starts in (8, 19, 32, 64):
            work, ours = f"k={k}, n={n}, {starts} starts", step(bench, n, k, starts=starts)
            size = folded_bytes(n, k)
            done = 2 * starts * size / 8
            floor = max(size / bandwidth, done / flops)
            most = done / floor / flops
            yield share(f"{work}: dgemm", done / ours, flops, "Gflop/s", 0.8, most)
            if starts == 32:
                peer = bench.peer("step", n, k, "f64", starts)
                yield faster(f"{work}: NumPy", ours, peer, goal, floor)


def ranks(bench: Bench) -> Iterator[Row]:
    """A step on two ranks, with its allreduce"""
    for k, side in SIDES["f64"].items():
        yield from two_ranks(bench, bench.side(side, k), k)


def two_ranks(bench: Bench, n: int, k: int) -> Iterator[Row]:
    ours, alone, peer, floor = in_turns(
        lambda: step(bench, n, k, ranks=2),
        lambda: step(bench, n, k),
        lambda: bench.peer("distributed_step", n, k, ranks=2),
        lambda: folded_bytes(n, k) / machine.bandwidth(bench),
    )
    yield faster(f"k={k}, n={n}: NumPy with mpi4py", ours, peer, ONE_START[k], floor)
    yield no_slower(f"k={k}, n={n}: one process of tpca", ours, alone, 1.1)
