"""Whole runs on files: their time, their memory, and how both grow."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from . import tensors
from .machine import folded_bytes
from .programs import Bench, Outcome
from .report import Row, faster, no_slower, within

# One pass, on the tensor as it is.
ONE_STEP = "--init random --starts 1 --tol 0 --max-iter 1"


def generate(bench: Bench, n: int, k: int, flags: str = "", name: str = "x.npy") -> None:
    """A tensor with a spike that is easy to find, which is in v.npy."""
    bench.tpca(f"generate {name} --truth v.npy --n {n} --k {k} {flags}")


@contextmanager
def fortran_order(bench: Bench) -> Iterator[None]:
    """Marks x.npy as Fortran order. A copy would lie otherwise in the page cache, and that alone
    can double the time of reading it."""
    with open(bench.folder / "x.npy", "r+b", buffering=0) as file:
        place = file.readline().index(b"False")
        os.pwrite(file.fileno(), b"True ", place)
        yield
        os.pwrite(file.fileno(), b"False", place)


def finding(run: Outcome, spikes: int) -> float:
    """The time of a fit, which counts only if it was right."""
    if (found := len(run.result["components"])) != spikes:
        raise RuntimeError(f"{run.result['arguments']} found {found} spikes, not {spikes}")
    return run.seconds


def fit(bench: Bench) -> Iterator[Row]:
    """Default `fit`, whole process, against TensorLy's default"""
    rng = np.random.default_rng(1)
    for name, side, k, rank, noise, goal in [
        ("x.npy", 60, 3, 1, tensors.independent, 20),
        ("x.npy", 60, 3, 1, tensors.symmetric, 20),
        ("x.npz", 60, 3, 1, tensors.independent, 20),
        ("x.tns", 60, 3, 1, tensors.independent, 20),
        ("x.npy", 60, 3, 3, tensors.symmetric, 20),
        ("x.npy", 60, 3, 10, tensors.symmetric, 20),
        ("x.npy", 307, 3, 1, tensors.independent, 40),
        ("x.npy", 307, 3, 1, tensors.symmetric, 40),
        ("x.npy", 61, 4, 1, tensors.independent, 80),
    ]:
        n = min(side, 30) if bench.small else side
        strengths = [2 * n ** ((k - 2) / 4) + 2 + j for j in range(rank)]
        tensors.save(bench.folder / name, tensors.spiked(rng, n, k, strengths, noise).cells)
        work = f"k={k}, n={n}, rank {rank}, {noise.__name__} noise, {name[1:]}"
        peer = bench.peer_process("tensorly", name, rank)
        yield faster(work, finding(bench.best(f"fit {name}"), rank), peer, goal)
        if side > 300:
            ours = finding(bench.best(f"fit {name}", ranks=2), rank)
            yield faster(f"{work}, with `mpirun -n 2`", ours, peer, None)


def library(bench: Bench) -> Iterator[Row]:
    """Default `fit` of an array in memory, against the call of TensorLy's default alone"""
    for side, k in [(23, 3), (131, 3), (31, 4)]:
        n = bench.side(side, k)
        cells = tensors.spiked(np.random.default_rng(1), n, k, [3 * n ** ((k - 2) / 4)]).cells
        tensors.save(bench.folder / "x.npy", cells)
        found, ours = bench.library(cells.tobytes(), n, k)
        if found != 1:
            raise RuntimeError(f"the library found {found} spikes at n={n}, k={k}")
        yield faster(f"k={k}, n={n}", ours, bench.peer("tensorly_call", "x.npy"), 2)


def given(bench: Bench) -> Iterator[Row]:
    """`fit --rank 1` from a given start, whole process, against `np.load` and a loop"""
    rng = np.random.default_rng(1)
    sizes = [(60, 3, "f64"), (577, 3, "f64"), (577, 3, "f32"), (107, 4, "f64"), (37, 5, "f64")]
    for side, k, dtype in sizes:
        n = bench.side(side, k)
        generate(bench, n, k, f"--precision {dtype} --beta 10")
        start = np.load(bench.folder / "v.npy")[0] + rng.normal(size=n) / n**0.5
        np.save(bench.folder / "u.npy", start)
        ours, limits, peer = bench.in_turns(
            lambda: finding(bench.best("fit x.npy --rank 1 --init u.npy"), 1),
            lambda: bench.best("eig x.npy --init u.npy").seconds,
            lambda: bench.peer_process("from_start", "x.npy", "u.npy"),
        )
        yield faster(f"k={k}, n={n}, {dtype}", ours, peer, 2)
        yield faster(f"k={k}, n={n}, {dtype}: `eig`", limits, peer, 2)


def writing(bench: Bench) -> Iterator[Row]:
    """`generate`, whole process, against drawing in NumPy and `np.save`"""
    for side, k in [(60, 3), (401, 3), (83, 4)]:
        n = bench.side(side, k)
        ours = bench.best(f"generate x.npy --n {n} --k {k}").seconds
        yield faster(f"k={k}, n={n}", ours, bench.peer_process("write", "y.npy", n, k), None)


def loading(bench: Bench) -> Iterator[Row]:
    """Loading, against the same bytes in C order"""

    def load(command: str) -> float:
        return float(min(run.result["timings"]["loading"] for run in bench.repeated(command)))

    def load_fortran(command: str) -> float:
        with fortran_order(bench):
            return load(command)

    def orders(work: str, command: str) -> Row:
        fortran, plain = bench.in_turns(lambda: load_fortran(command), lambda: load(command))
        return no_slower(f"{work}: Fortran order", fortran, plain, 1.5)

    def symmetrized(work: str, command: str) -> Row:
        mean, plain = bench.in_turns(lambda: load(f"{command} --symmetrize"), lambda: load(command))
        return no_slower(f"{work}: `--symmetrize`", mean, plain, 2)

    # From order 2 on, with 0.5 GB or more in each file.
    for dtype, sides in [("f64", [9001, 467, 97, 39, 21]), ("f32", [11587, 521, 109, 43])]:
        for k, side in enumerate(sides, start=2):
            n = bench.side(side, k)
            generate(bench, n, k, f"--precision {dtype}")
            for row in (orders, symmetrized):
                yield row(f"k={k}, n={n}, {dtype}", f"eig x.npy {ONE_STEP}")
    n = bench.side(9001, 2)
    for noise in ("iid", "symmetric"):
        generate(bench, n, 2, f"--noise {noise}")
        yield orders(f"k=2, n={n}, {noise} noise, as `fit` reads it", "fit x.npy --init v.npy")


def memory(bench: Bench) -> Iterator[Row]:
    """Peak memory per rank, against 1.1 times its share of the folded tensor plus 100 MB"""

    def peak(n: int, k: int, line: str, ranks: int = 0, note: str = "") -> Row:
        held = folded_bytes(n, k) / n * -(-n // max(ranks, 1))
        work = f"k={k}, n={n}{note}: `{line}`" + (f" on {ranks} ranks" if ranks else "")
        return within(work, bench.peak_memory(line, ranks), 1.1 * held + 100e6)

    for side, k in [(467, 3), (97, 4), (10, 8)]:
        n = bench.side(side, k)
        yield peak(n, k, f"generate x.npy --n {n} --k {k}", ranks=3)
        yield peak(n, k, "fit x.npy")
        yield peak(n, k, "fit x.npy --symmetrize")
        with fortran_order(bench):
            yield peak(n, k, "fit x.npy", note=", Fortran order")
            yield peak(n, k, "fit x.npy --symmetrize", ranks=3, note=", Fortran order")
    n, rng = bench.side(347, 3), np.random.default_rng(1)
    tensors.save(bench.folder / "x.npz", tensors.bernoulli(rng, n).cells)
    yield peak(n, 3, "fit x.npz")
    tensors.save(bench.folder / "x.tns", tensors.hypergraph(rng, n, 0.35).cells)
    yield peak(n, 3, "fit x.tns --symmetrize")


def growth(bench: Bench) -> Iterator[Row]:
    """Ten times the work, whole process, against the time of the smaller job"""

    def tenfold(work: str, smaller: str, larger: str) -> Row:
        slow, quick = bench.in_turns(
            lambda: bench.best(larger).seconds, lambda: bench.best(smaller).seconds
        )
        return no_slower(work, slow, quick, 12)

    for side, k in [(577, 3), (117, 4)]:
        n = bench.side(side, k)
        generate(bench, n, k)
        generate(bench, round(n / 10 ** (1 / k)), k, name="tenth.npy")
        yield tenfold(f"Entries: `fit`, k={k}, n={n}", "fit tenth.npy", "fit x.npy")
    n, rng = bench.side(347, 3), np.random.default_rng(1)
    tensors.save(bench.folder / "x.tns", tensors.hypergraph(rng, n, 0.35).cells)
    tenth = tensors.hypergraph(rng, round(n / 10 ** (1 / 3)), 0.35)
    tensors.save(bench.folder / "tenth.tns", tenth.cells)
    lines = (f"fit {name}.tns --symmetrize" for name in ("tenth", "x"))
    yield tenfold(f"Lines of a .tns file: `fit`, n={n}", *lines)

    study, trials = "study --n 600 --beta 25", bench.count(100_000)
    few, many = (f"{study} --trials {count}" for count in (trials, 10 * trials))
    yield tenfold(f"Trials: `study`, {10 * trials:,}", few, many)
    yield within(
        "Trials: memory, against 1.1 times the smaller job's",
        bench.peak_memory(many),
        1.1 * bench.peak_memory(few),
    )
    grids = (f"{study} --trials {bench.count(1000)} --sweep 1:2:{gap}" for gap in (0.01, 0.001))
    yield tenfold("Cells: `study`, 1,001", *grids)
