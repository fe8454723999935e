"""Default `fit` on large files, against the baseline and against a script that is told the rank."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from .files import finding, generate
from .machine import folded_bytes
from .programs import Bench
from .report import Row, faster

RANKS = (1, 3, 10)
# For each order, the sides of files of about 1.5, 1 and 0.5 GB.
SIDES = {3: (577, 503, 401), 4: (117, 107, 91)}
# A streamed tensor may keep this share of itself in memory, but no less than LEAST_MEMORY bytes.
RESIDENT = 0.25
LEAST_MEMORY = 2e6


def plant(bench: Bench, n: int, k: int, rank: int, noise: str) -> None:
    """The strengths differ, or the script's eigenvectors would mix the spikes."""
    strengths = ",".join(f"{2 * n ** ((k - 2) / 4) + 2 + j:.1f}" for j in range(rank))
    generate(bench, n, k, f"--beta {strengths} --noise {noise}")


def fit_time(bench: Bench, rank: int, flags: str = "") -> float:
    """The better of two runs. A virtual machine gives idle memory back to its host within seconds,
    and whichever side came first in a turn would pay for getting it again."""
    return min(finding(bench.tpca(f"fit x.npy {flags}"), rank) for _ in range(2))


def script_time(bench: Bench, rank: int) -> float:
    """The time of the script, which counts only if it was right."""
    run = bench.peer_run("from_unfolding", "x.npy", rank)
    overlaps = abs(np.load(bench.folder / "v.npy") @ np.array(run.result)).max(1)
    if overlaps.min() < 0.5:
        raise RuntimeError(f"the script missed a spike: its overlaps are {overlaps}")
    return run.seconds


def in_memory(bench: Bench, work: str, rank: int) -> Iterator[Row]:
    ours, baseline, script = bench.in_turns(
        partial(fit_time, bench, rank),
        partial(fit_time, bench.baseline(), rank),
        partial(script_time, bench, rank),
    )
    yield faster(f"{work}: the baseline", ours, baseline, 2)
    yield faster(f"{work}: the script", ours, script, 3)


def streamed(bench: Bench, work: str, rank: int, size: int) -> Row:
    flags = f"--memory-limit {max(RESIDENT * size, LEAST_MEMORY) / 1e6:.0f}M"
    ours, baseline = bench.in_turns(
        partial(fit_time, bench, rank, flags), partial(fit_time, bench.baseline(), rank, flags)
    )
    return faster(f"{work}, `{flags}`: the baseline", ours, baseline, 2)


def search(bench: Bench) -> Iterator[Row]:
    """Default `fit`, whole process, against the baseline and a NumPy script that is told the rank"""
    for k, sides in SIDES.items():
        for noise, ranks in [("iid", RANKS), ("symmetric", RANKS[::-1])]:
            for side, rank in zip(sides, ranks, strict=True):
                n = bench.side(side, k)
                plant(bench, n, k, rank, noise)
                work = f"k={k}, n={n}, rank {rank}, {noise} noise"
                yield from in_memory(bench, work, rank)
                if rank == 1:
                    yield streamed(bench, work, rank, folded_bytes(n, k))
