"""Monte Carlo studies: their speed, and the coverage of their intervals."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from .programs import Bench
from .report import Row, faster, no_slower, seconds, verdict

# The weakest strength at which even a perfect start converges, for each order.
WEAKEST = {k: ((k - 1) ** (k - 1) / (k - 2) ** (k - 2)) ** 0.5 for k in (3, 4, 5)}
# The spikes of the paper's Table 1.
TABLE = "--beta 1,1.2 --beta-exponent 0.5"


def per_trial(bench: Bench, flags: str, count: int) -> float:
    count = bench.count(count)
    return bench.best(f"study {flags} --trials {count}").seconds / count


def trials(bench: Bench) -> Iterator[Row]:
    """Trials of the paper's Table 1, against dense trials in NumPy on the same cores"""
    n = bench.side(600, 3)
    peer = bench.peer("dense_trial", n)

    free = per_trial(bench, f"--n {n} {TABLE}", 500_000)
    yield faster(f"A tensor-free trial, n={n}", free, peer, 500_000)
    drawn = per_trial(bench, f"--n {n} {TABLE} --engine dense", 24)
    yield faster(f"A dense trial, n={n}", drawn, peer, 6)
    usual = bench.peer("plain_trial", n)
    yield faster("The same, against NumPy as usually written", drawn, usual, 6)
    whole = bench.best(
        "reproduce --out paper --overwrite" + (" --trials 200" if bench.small else "")
    )
    yield faster("`reproduce`, against two trials", whole.seconds, 2 * peer, 1)
    for steps, count in [(100, 10_000), (1000, 40)]:
        time = per_trial(bench, f"--n {n} --beta 0.1 --max-iter {steps}", count)
        yield Row(f"A tensor-free trial that fails in {steps:,} steps", seconds(time))
    search = bench.best("threshold --k 4 --n " + ("1e3" if bench.small else "1e3:1e9:x10"))
    yield Row("`threshold --k 4 --n 1e3:1e9:x10`", seconds(search.seconds))


def dense(bench: Bench) -> Iterator[Row]:
    """Dense trials at β = 1.5 n^((k-2)/4), against the baseline"""

    def trial(bench: Bench, flags: str, count: int) -> float:
        count = bench.count(count)
        return bench.tpca(f"study {flags} --trials {count}").seconds / count

    def simulation(bench: Bench, model: str) -> float:
        return bench.best(f"simulate {model}").seconds

    def model(n: int, k: int) -> str:
        return f"--n {n} --k {k} --beta 1.5 --beta-exponent {(k - 2) / 4}"

    for side, k, count in [(101, 3, 400), (307, 3, 16), (53, 4, 100)]:
        n = bench.side(side, k)
        flags = f"{model(n, k)} --init unfolding"
        ours, baseline = bench.in_turns(
            partial(trial, bench, flags, count), partial(trial, bench.baseline(), flags, count)
        )
        yield faster(f"From an unfolding, k={k}, n={n}", ours, baseline, 2)
    # Release 0.1 has no `--method fit`, but its `simulate` draws a tensor and fits it too.
    for side, k in [(307, 3), (79, 4)]:
        n = bench.side(side, k)
        ours, baseline = bench.in_turns(
            partial(trial, bench, f"{model(n, k)} --method fit", 6),
            partial(simulation, bench.baseline(), model(n, k)),
        )
        yield faster(f"`--method fit` against `simulate`, k={k}, n={n}", ours, baseline, 2)


def simulators(bench: Bench) -> Iterator[Row]:
    """Tensor-free trials in symmetric noise, against dense ones in NumPy, and from the trace"""
    n = bench.side(600, 3)
    for fate, flags, strengths, count, goal in [
        ("converges", TABLE, [n**0.5, 1.2 * n**0.5], 100_000, 20_000),
        ("wanders for 100 steps", "--beta 0.1", [0.1], 400, 300),
    ]:
        ours = per_trial(bench, f"--n {n} --noise symmetric {flags}", count)
        peer = bench.peer("symmetric_trial", n, strengths)
        yield faster(f"A symmetric trial that {fate}, n={n}", ours, peer, goal)
    for k in (3, 4):
        for fate, flags, count in [("converges", "", 300_000), ("wanders", "--beta 0.1", 5000)]:
            trace, random = (
                per_trial(bench, f"--k {k} --n 1e6 --init {init} {flags}", count)
                for init in ("trace", "random")
            )
            work = f"A trial from the trace that {fate}, against a random start; k={k}, n=10⁶"
            yield no_slower(work, trace, random, 2)


def near(work: str, ours: float, truth: float, reach: float) -> Row:
    goal = f"{truth:g} ± {reach:g}"
    return Row(work, f"{ours:.4f}", goal=goal, verdict=verdict(abs(ours - truth) <= reach))


def known(bench: Bench) -> Iterator[Row]:
    """Known answers for symmetric noise, the trace start and AMP"""

    def search(flags: str) -> Any:
        return bench.tpca(f"threshold {flags} --trials {max(bench.count(4000), 200)}").result

    for row in search("--noise symmetric --max-iter 40 --n 1e3,1e6")["thresholds"]:
        work = f"Symmetric noise, 40 steps, n={row['n']:,}: threshold / √n"
        yield near(work, row["beta_half"] / row["n"] ** 0.5, 0.2, 0.01)
    for k in (3, 4, 5):
        found = search(f"--k {k} --init trace --n 1e3:1e12:x1000")
        if k == 3:
            ratio = found["thresholds"][-1]["beta_half"] / 1e3
            yield near("The trace start, n=10¹²: threshold / n^(1/4)", ratio, 1, 0.02)
        exponent = found["exponents"][0]["exponent"]["estimate"]
        yield near(f"The trace start, k={k}: exponent of n", exponent, (k - 2) / 4, 0.02)

    beta, overlap, steps = 1.3, 0.65, 6
    amp = f"--noise symmetric --method amp --n 1e10 --beta {beta} --overlap {overlap}"
    cell = bench.tpca(f"study {amp} --tol 0 --max-iter {steps} --trials 100").result["cells"][0]
    for _ in range(steps):
        overlap = beta * overlap**2 / (beta**2 * overlap**4 + 1 / 3) ** 0.5
    work = f"AMP after {steps} steps, n=10¹⁰: overlap over that of its state evolution"
    yield near(work, cell["mean_overlap"] / overlap, 1, 1e-4)

    grid = f"--n 600,1e4,1e8 --overlap 0.95 --trials {bench.count(10_000)}"
    for k, beta in [(2, 1.5), (3, 1.8), (3, 10), (4, 4)]:
        model = f"--noise symmetric --k {k} --beta {beta} --functional-overlap 0.95"
        cells = bench.tpca(f"study {model} {grid}").result["cells"]
        rates = sorted(c[f"coverage_{name}"] for c in cells for name in ("beta", "functional"))
        yield Row(
            f"Symmetric noise, k={k}, β={beta}: coverage of β and ⟨a,v⟩, n from 600 to 10⁸",
            f"{rates[0]:.3f} to {rates[-1]:.3f}",
            goal="0.94 to 0.96",
            verdict=verdict(0.94 <= rates[0] and rates[-1] <= 0.96),
        )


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
