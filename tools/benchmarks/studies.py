"""Monte Carlo studies: their speed, and the coverage of their intervals."""

from collections.abc import Iterator

from . import machine
from .programs import Bench
from .report import Reading, Row, faster, seconds, verdict

# The weakest strength at which even a perfect start converges, for each order.
WEAKEST = {k: ((k - 1) ** (k - 1) / (k - 2) ** (k - 2)) ** 0.5 for k in (3, 4, 5)}


def trials(bench: Bench) -> Iterator[Row]:
    """Trials of the paper's Table 1, against dense trials in NumPy on the same cores"""
    n = bench.side(600, 3)
    peer = bench.peer("dense_trial", n)

    def per_trial(flags: str, count: int) -> float:
        count = bench.count(count)
        return bench.best(f"study --n {n} {flags} --trials {count}").seconds / count

    table = "--beta 1,1.2 --beta-exponent 0.5"
    yield faster(f"A tensor-free trial, n={n}", per_trial(table, 500_000), peer, 500_000)
    run = bench.best(f"study --n {n} {table} --engine dense --trials {bench.count(24)}")
    cell = run.result["cells"][0]
    dense = run.seconds / cell["trials"]
    # The tensor is written once, and read for the start and for each step.
    moved = (cell["mean_iterations"] + 2) * machine.folded_bytes(n, 3)
    yield faster(f"A dense trial, n={n}", dense, peer, 6, Reading(moved, machine.bandwidth(bench)))
    yield faster(
        "The same, against NumPy as usually written", dense, bench.peer("plain_trial", n), 6
    )
    whole = bench.best(
        "reproduce --out paper --overwrite" + (" --trials 200" if bench.small else "")
    )
    yield faster("`reproduce`, against two trials", whole.seconds, 2 * peer, 1)
    for steps, count in [(100, 10_000), (1000, 40)]:
        time = per_trial(f"--beta 0.1 --max-iter {steps}", count)
        yield Row(f"A tensor-free trial that fails in {steps:,} steps", seconds(time))
    search = bench.best("threshold --k 4 --n " + ("1e3" if bench.small else "1e3:1e9:x10"))
    yield Row("`threshold --k 4 --n 1e3:1e9:x10`", seconds(search.seconds))


def calibration(bench: Bench) -> Iterator[Row]:
    """Coverage of default 95% intervals in 20,000 trials, for n from 600 to 10^8"""
    grid = f"--n 600,1e4,1e6,1e8 --overlap 0.95 --max-iter 1000 --trials {bench.count(20_000)}"
    for k, weakest in WEAKEST.items():
        for beta in (1.3 * weakest, 10):
            studies = (
                bench.tpca(f"study --k {k} --beta {beta} --functional-overlap {overlap} {grid}")
                for overlap in (0, 0.5, 0.95)
            )
            cells = [cell for study in studies for cell in study.result["cells"]]
            for name, target in [("beta", "β"), ("functional", "⟨a,v⟩ = 0, 0.5, 0.95")]:
                ours, paper = (
                    sorted(cell[f"coverage_{name}{kind}"] for cell in cells)
                    for kind in ("", "_paper")
                )
                yield Row(
                    f"k={k}, β={beta:.3g}: {target}",
                    f"{ours[0]:.3f} to {ours[-1]:.3f}",
                    f"the paper's: {paper[0]:.3f} to {paper[-1]:.3f}",
                    goal="0.942 to 0.958",
                    verdict=verdict(0.942 <= ours[0] and ours[-1] <= 0.958),
                )
