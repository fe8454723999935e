"""The sparse storage, on random edges of three nodes."""

import time
from collections.abc import Iterator

import numpy as np

from .programs import Bench
from .report import Row, faster, no_slower, within
from .steps import per_step

EDGES_PER_NODE = 10


def write_edges(bench: Bench, n: int) -> str:
    """Writes NAME.tns for tpca and NAME.npy for the peers, and returns the name."""
    random, name = np.random.default_rng(1), f"edges{n}"
    edges = np.sort(random.integers(0, n, (EDGES_PER_NODE * n, 3)))
    edges = edges[(np.diff(edges) > 0).all(axis=1)]
    codes = np.sort(np.ravel_multi_index(tuple(edges.T), (n, n, n)))
    codes = random.permutation(codes[np.diff(codes, prepend=-1) > 0])
    edges = np.column_stack(np.unravel_index(codes, (n, n, n)))
    np.save(bench.folder / f"{name}.npy", edges)
    with (bench.folder / f"{name}.tns").open("w") as file:
        for part in np.array_split(edges + 1, 100):
            file.write("%d %d %d 1\n" * len(part) % tuple(part.ravel().tolist()))
    return name


def step(bench: Bench, name: str) -> float:
    return per_step(bench.tpca(f"eig {name}.tns --symmetrize --starts 1 --tol 0 --max-iter 20"))


def edges(bench: Bench) -> Iterator[Row]:
    """A sparse step against SciPy, NumPy and XGI; and `fit` of ten million edges"""
    sides = [bench.count(100_000), bench.count(1_000_000)]
    names = [write_edges(bench, n) for n in sides]
    for n, name in zip(sides, names, strict=True):
        work, ours = f"A step, {EDGES_PER_NODE * n:,} edges", step(bench, name)
        yield faster(f"{work}: SciPy or NumPy", ours, bench.peer("sparse_step", f"{name}.npy"), 3)
        if name == names[0]:
            yield faster(f"{work}: XGI", ours, bench.peer("xgi_step", f"{name}.npy"), 100)
    small, large = (f"fit {name}.tns --symmetrize" for name in names)
    started = time.perf_counter()
    peak = bench.peak_memory(large)
    seconds = time.perf_counter() - started
    yield within(f"`fit`, {EDGES_PER_NODE * sides[1]:,} edges", peak, 2e9)
    yield no_slower("`fit`, against a tenth of the edges", seconds, bench.tpca(small).seconds, 12)
