"""Whether `fit` stays right, calm and quick outside the paper's model."""

import os
import re
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from . import tensors
from .answers import counted, side_by_side
from .programs import Bench
from .report import Row, figure, verdict

SUITE = "cargo test --locked --release -p tpca-inference --test calibration"
# The tests of CI use seeds far below this.
FIRST_SEED = 1_000_000
SCENARIOS = 4_000
# Uneven degrees may cost this many times the passes of even ones.
MOST_PASSES = 10


@dataclass(frozen=True)
class Rate:
    hits: int
    tries: int

    def lies_in(self, low: float, high: float) -> bool:
        """True also if there was nothing to try, as for the strengths of pure noise."""
        return low * self.tries <= self.hits <= high * self.tries

    def __format__(self, specification: str) -> str:
        return format(self.hits / self.tries, specification) if self.tries else "-"


def crossed(bench: Bench) -> Iterator[Row]:
    """Default fits of 4,000 tensors whose factors are crossed at random; cautions; passes"""
    settings = {
        "TPCA_FIRST_SEED": FIRST_SEED,
        "TPCA_SCENARIOS": bench.count(SCENARIOS),
        "RAYON_NUM_THREADS": bench.threads,
    }
    printed = subprocess.check_output(
        [*SUITE.split(), "--", "--ignored", "--nocapture"],
        cwd=Path(__file__).parents[2],
        env=os.environ | {name: str(value) for name, value in settings.items()},
        text=True,
    )
    scores = dict(re.findall(r"score\t([^\t]+)\t(.+)", printed))
    yield family("all", scores.pop("all"))
    yield from (family(name, counts) for name, counts in scores.items())
    yield cautions(bench)
    yield passes(bench)


def family(name: str, counts: str) -> Row:
    """The row for the hits and tries that the calibration suite printed."""
    numbers = [int(count) for count in counts.split()]
    false, strengths, coordinates, found, shown, *_ = map(Rate, numbers[::2], numbers[1::2])
    low, high = (0.93, 0.97) if name == "all" else (0.92, 1.0)
    covers = strengths.lies_in(low, high) and coordinates.lies_in(low, high)
    return Row(
        f"{name} ({false.tries:,} tensors)",
        f"false claims {false:.1%}; β {strengths:.3f}, coordinates {coordinates:.3f}",
        result=f"found {found:.0%}, shown {shown:.0%}",
        goal=f"≤ 1%; {low} to {high}" if high < 1 else f"≤ 1%; ≥ {low}",
        verdict=verdict(false.lies_in(0, 0.01) and covers),
    )


def cautions(bench: Bench) -> Row:
    """A caution is a caveat, or a component without an interval."""
    models = [
        "--n 50 --beta 6",
        "--n 40 --beta 12,-8",
        "--n 16 --k 4 --beta 8",
        "--n 100 --k 2 --beta 4",
    ]

    def trial(bench: Bench, seed: int) -> bool:
        model = models[seed % len(models)]
        fit = bench.tpca(f"simulate {model} --seed {FIRST_SEED + seed}").result
        return bool(fit["intervals"]["caveat"]) or any(c["reason"] for c in fit["components"])

    outcomes = side_by_side(bench, 2000, trial)
    work = "Fits of the paper's model that carry a caution"
    return counted(work, outcomes, "< 2%", lambda rate: rate < 0.02)


def passes(bench: Bench) -> Row:
    n, rng = bench.side(1000, 2), np.random.default_rng(FIRST_SEED)

    def count(weights: tensors.Array) -> int:
        tensors.save(bench.folder / "graph.npy", tensors.graph(rng, weights, degree=20))
        timings = bench.tpca("fit graph.npy").result["timings"]
        return int(timings["passes"] + timings["analysis_passes"])

    # Such weights give a share of nodes with degree d that falls as d^-2.5.
    uneven, even = count(np.arange(1, n + 1) ** (-2 / 3)), count(np.ones(n))
    return Row(
        f"Passes over a power-law graph of {n:,} nodes, against an even one",
        f"{uneven:,}",
        f"{even:,}",
        f"{figure(uneven / even)}×",
        f"≤ {MOST_PASSES}×",
        verdict(uneven <= MOST_PASSES * even),
    )
