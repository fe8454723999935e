"""Tensors that do not fit in memory."""

import json
from collections.abc import Iterator

import numpy as np

from .files import generate
from .programs import Bench
from .report import Row, faster, seconds, verdict, within
from .steps import per_step


def streaming(bench: Bench) -> Iterator[Row]:
    """A pass over a streamed tensor"""
    n, limit = bench.side(577, 3), "2M" if bench.small else "200M"

    def streamed_pass(command: str) -> float:
        method = f"--init random --starts 1 --tol 0 --max-iter 8 --memory-limit {limit}"
        run = min(bench.repeated(f"{command} {method}"), key=per_step)
        # The few rows that stay in memory are charged as if they were streamed too.
        return float(per_step(run) * n / run.result["storage"]["streamed_rows"])

    generate(bench, n, 3)
    ours, peer = bench.in_turns(
        lambda: streamed_pass("fit x.npy"), lambda: bench.peer("mapped_step", "x.npy")
    )
    yield faster(f"k=3, n={n}, from the page cache: NumPy on a memory map", ours, peer, 1.5)
    ours, peer = bench.in_turns(
        lambda: streamed_pass(f"simulate --n {n}"), lambda: bench.peer("draw", n, 3)
    )
    yield faster(f"k=3, n={n}, regenerated: NumPy drawing the tensor", ours, peer, 6)


def recovered(work: str, time: float, overlap: float) -> Row:
    met = verdict(overlap >= 0.5)
    return Row(work, seconds(time), "", f"overlap {overlap:.4f}", "≥ 0.5", met)


def huge(bench: Bench) -> Iterator[Row]:
    """The largest sizes"""
    # The small run shrinks its tensors twice over.
    n = bench.side(bench.side(2000, 3), 3)
    line = f"simulate --n {n}"
    for ranks in (0, 4):
        run = bench.tpca(line, ranks)
        overlap = max((abs(c["truth"]["overlap"]) for c in run.result["components"]), default=0)
        work = f"`{line}`" + (f" on {ranks} ranks" if ranks else "")
        yield recovered(work, run.seconds, overlap)
        if not ranks:
            baseline = bench.baseline().tpca(line).seconds
            yield faster(f"{work}: the baseline", run.seconds, baseline, 2)

    n = bench.side(bench.side(1626, 3), 3)
    generate(bench, n, 3, "--precision f32")
    work = f"`fit --memory-limit 1G` of {n**3:,} entries"
    peak = bench.peak_memory("fit x.npy --memory-limit 1G --out fitted")
    found, spike = (np.load(bench.folder / name) for name in ("fitted/vectors.npy", "v.npy"))
    time = json.loads((bench.folder / "fitted/result.json").read_text())["timings"]["total"]
    yield recovered(work, time, abs(found @ spike[0]).max(initial=0))
    yield within(f"{work}: memory", peak, 1e9)
