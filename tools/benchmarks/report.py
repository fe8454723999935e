"""A measurement beside its goal, and tables of them."""

from collections.abc import Iterable
from dataclasses import dataclass


@dataclass(frozen=True)
class Row:
    work: str
    ours: str
    against: str = ""
    result: str = ""
    goal: str = ""
    verdict: str = ""

    @property
    def missed(self) -> bool:
        return self.verdict == verdict(False)


def verdict(met: bool) -> str:
    return "met" if met else "**missed**"


def figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def seconds(value: float) -> str:
    unit, name = (1e-6, "µs") if value < 1e-3 else (1e-3, "ms") if value < 1 else (1, "s")
    return f"{figure(value / unit)} {name}"


def megabytes(value: float) -> str:
    return f"{figure(value / 1e6)} MB"


@dataclass(frozen=True)
class Reading:
    """The bytes that some work cannot avoid moving, and the bandwidth that was measured beside it."""

    size: float
    bandwidth: float


def judge(ours: float, allowed: float, needed: Reading | None) -> str:
    """The verdict on a time, of which the goal allows so much."""
    if ours > allowed and needed and needed.size / allowed > needed.bandwidth:
        goal, machine, reached = (
            figure(rate / 1e9)
            for rate in (needed.size / allowed, needed.bandwidth, needed.size / ours)
        )
        return f"beyond the hardware: needs {goal} GB/s of {machine}; tpca reaches {reached}"
    return verdict(ours <= allowed)


def faster(
    work: str, ours: float, peer: float, goal: float | None, needed: Reading | None = None
) -> Row:
    """Two times, of which the first should be `goal` times shorter."""
    measured = (work, seconds(ours), seconds(peer), f"{figure(peer / ours)}×")
    if goal is None:
        return Row(*measured)
    return Row(*measured, f"≥ {goal:,g}×", judge(ours, peer / goal, needed))


def no_slower(work: str, ours: float, other: float, goal: float | None) -> Row:
    """Two of our own times, of which the first may be `goal` times the second."""
    measured = (work, seconds(ours), seconds(other), f"{figure(ours / other)}× the time")
    if goal is None:
        return Row(*measured)
    return Row(*measured, f"≤ {goal:g}×", verdict(ours / other <= goal))


def share(
    work: str,
    ours: float,
    peak: float,
    unit: str,
    goal: float,
    time: float = 1,
    needed: Reading | None = None,
) -> Row:
    """A rate against the machine's, in work that took `time`."""
    outcome = judge(time, time * ours / (goal * peak), needed)
    rates = (f"{figure(rate / 1e9)} {unit}" for rate in (ours, peak))
    return Row(work, next(rates), next(rates), f"{ours / peak:.0%}", f"≥ {goal:.0%}", outcome)


def within(work: str, peak: float, limit: float) -> Row:
    """A peak of memory."""
    goal = f"≤ {megabytes(limit)}"
    return Row(work, megabytes(peak), goal=goal, verdict=verdict(peak <= limit))


def print_table(title: str, rows: Iterable[Row]) -> list[Row]:
    """Prints each row as soon as it is measured."""
    print(f"\n### {title}\n\n| Work | tpca | Against | Result | Goal | Verdict |")
    print("|---|--:|--:|--:|--:|---|", flush=True)
    printed = []
    for row in rows:
        print("| " + " | ".join(vars(row).values()) + " |", flush=True)
        printed.append(row)
    return printed
