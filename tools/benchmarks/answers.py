"""Whether `fit` is right with no flags, on tensors that NumPy made."""

import itertools
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

import numpy as np
from numpy.random import Generator

from . import tensors
from .programs import Bench
from .report import Row, verdict
from .tensors import Array, Planted, spiked

T = TypeVar("T")
Maker = Callable[[Generator], Planted]
# The paper's mark of recovery.
RECOVERED = 0.5


def side_by_side(bench: Bench, trials: int, trial: Callable[[Bench, int], T]) -> list[T]:
    """Runs `trial` for each seed, on a thread each."""
    with ThreadPoolExecutor(bench.threads) as pool:
        return list(pool.map(partial(trial, replace(bench, threads=1)), range(bench.count(trials))))


def fits(bench: Bench, trials: int, make: Maker, judge: Callable[[Planted, Any], T]) -> list[T]:
    """Judges the components of each fit. A hypergraph goes through a list of its edges."""

    def trial(bench: Bench, seed: int) -> T:
        planted = make(np.random.default_rng(seed))
        edges = getattr(make, "func", None) is tensors.hypergraph
        path = bench.folder / f"{seed}.{'tns' if edges else 'npy'}"
        tensors.save(path, planted.cells)
        result = bench.tpca(f"fit {path.name} {'--symmetrize' if edges else ''}").result
        path.unlink()
        return judge(planted, result["components"])

    return side_by_side(bench, trials, trial)


def nearest(planted: Planted, components: Any) -> dict[int, tuple[float, Any]]:
    """For each spike that was recovered: the sign of the overlap, and the component."""
    found = {}
    for component in reversed(components):
        overlaps = planted.spikes @ component["vector"]
        spike = int(abs(overlaps).argmax())
        if abs(overlaps[spike]) >= RECOVERED:
            found[spike] = (float(np.sign(overlaps[spike])), component)
    return found


def counted(work: str, outcomes: list[bool], goal: str, met: Callable[[float], bool]) -> Row:
    rate = sum(outcomes) / len(outcomes)
    count = f"{sum(outcomes):,} of {len(outcomes):,}"
    return Row(work, count, "", f"{rate:.1%}", goal, verdict(met(rate)))


def agreement(bench: Bench) -> Iterator[Row]:
    """Five steps from a given start: the largest difference from NumPy"""
    rng = np.random.default_rng(1)
    for (n, k), order in itertools.product([(203, 2), (67, 3), (23, 4), (13, 5), (7, 6)], "CF"):
        x, u = spiked(rng, n, k, [3.0]).cells, rng.normal(size=n)
        np.save(bench.folder / "x.npy", np.asfortranarray(x) if order == "F" else x)
        np.save(bench.folder / "u.npy", u)
        run = bench.tpca("eig x.npy --init u.npy --tol 0 --max-iter 5").result["unconverged"][0]
        for _ in range(5):
            u = np.tensordot(x, tensors.power(u, k - 1), k - 1)
            u /= np.linalg.norm(u)
        eigenvalue = np.vdot(x, tensors.power(u, k))
        gap = max(abs(u - run["vector"]).max(), abs(eigenvalue - run["eigenvalue"]))
        work = f"k={k}, n={n}, {order} order"
        yield Row(work, f"{gap:.1e}", goal="≤ 1e-10", verdict=verdict(gap <= 1e-10))


def recovery(bench: Bench) -> Iterator[Row]:
    """Tensors in which a spike of strength 1.15 n^(1/4) is recovered, k=3"""

    def trial(n: int, bench: Bench, seed: int) -> bool:
        run = bench.tpca(f"simulate --n {n} --beta 1.15 --beta-exponent 0.25 --seed {seed}")
        return any(abs(c["truth"]["overlap"]) >= RECOVERED for c in run.result["components"])

    for side, trials in [(100, 400), (200, 100), (300, 60), (600, 20)]:
        n = bench.side(side, 3)
        outcomes = side_by_side(bench, trials, partial(trial, n))
        yield counted(f"n={n}", outcomes, "≥ 95%", lambda rate: rate >= 0.95)


def exact(bench: Bench) -> Iterator[Row]:
    """Tensors in which exactly the planted spikes are found, in i.i.d., symmetric and no noise"""

    def judge(planted: Planted, components: Any) -> bool:
        return len(components) == len(nearest(planted, components)) == len(planted.spikes)

    for n, k in [(40, 3), (18, 4), (11, 5)]:
        for strengths in [(10, 10, 10), (12, -9, -15, 8), (900, 30, 6)]:
            outcomes = []
            for kind in (tensors.independent, tensors.symmetric, tensors.absent):
                make = partial(spiked, n=n, k=k, strengths=strengths, noise=kind)
                outcomes += fits(bench, 20, make, judge)
            yield counted(f"k={k}, n={n}, β = {strengths}", outcomes, "all", lambda rate: rate == 1)


def noise(bench: Bench) -> Iterator[Row]:
    """Tensors of pure noise in which a spike is reported: (n, k) = (10, 3), (40, 3), (12, 4)"""
    for name, kind in {
        "i.i.d.": tensors.independent,
        "Symmetric": tensors.symmetric,
        "Student's t, 3 degrees of freedom": tensors.heavy_tailed,
        "Slab scales that differ threefold": tensors.uneven,
        "The same, symmetrised": tensors.uneven_symmetric,
    }.items():
        outcomes = []
        for n, k in [(10, 3), (40, 3), (12, 4)]:
            make = partial(spiked, n=n, k=k, strengths=[], noise=kind)
            outcomes += fits(bench, 400, make, lambda _, components: bool(components))
        yield counted(name, outcomes, "< 1%", lambda rate: rate < 0.01)


def covered(coordinates: slice, planted: Planted, components: Any) -> Array:
    """The shares of intervals that cover: for β, and for coordinates. A missing one does not."""

    def share(interval: Any, truth: Array, part: slice = slice(None)) -> float:
        low, high = (np.array(interval[end], dtype=float, ndmin=1) for end in ("low", "high"))
        return float(((low <= truth) & (truth <= high))[part].mean())

    shares = np.zeros(2)
    for spike, (sign, component) in nearest(planted, components).items():
        beta = sign**planted.cells.ndim * planted.strengths[spike]
        shares[0] += share(component["beta"], beta)
        shares[1] += share(component["coordinates"], sign * planted.spikes[spike], coordinates)
    return shares / len(planted.spikes)


def coverage(bench: Bench) -> Iterator[Row]:
    """Coverage of default 95% intervals in 1,000 tensors (n=50, k=3; matrices n=100)"""
    cube, matrix = partial(spiked, n=50, k=3), partial(spiked, n=100, k=2)
    noisiest = "Slab scales that differ threefold; noisiest quarter"
    cases: dict[str, Maker] = {
        "Unknown scale": lambda rng: cube(rng, strengths=[6]).times(37),
        "Symmetric": partial(cube, strengths=[4], noise=tensors.symmetric),
        "Symmetric in two modes": partial(cube, strengths=[6], noise=tensors.first_two_symmetric),
        noisiest: partial(cube, strengths=[7], noise=tensors.uneven),
        "Bernoulli entries": partial(tensors.bernoulli, n=50),
        "A hypergraph, each edge listed once": partial(tensors.hypergraph, n=50),
        "Two spikes at overlap 0.3": partial(cube, strengths=[10, 8], overlap=0.3),
        "A matrix with strengths 5 and 4.7": partial(matrix, strengths=[5, 4.7]),
        "A matrix with strengths 5 and -5": partial(matrix, strengths=[5, -5]),
    }
    for name, make in cases.items():
        judge = partial(covered, slice(38, None) if name == noisiest else slice(None))
        beta, coordinates = rates = np.mean(fits(bench, 1000, make, judge), axis=0)
        met = verdict(all(0.93 <= rate <= 0.97 for rate in rates))
        measured = f"β {beta:.3f}, coordinates {coordinates:.3f}"
        yield Row(name, measured, goal="0.93 to 0.97", verdict=met)
