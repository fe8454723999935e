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


def faster(work: str, ours: float, peer: float, goal: float | None, floor: float = 0) -> Row:
    """Two times. `floor` is the least time that the hardware allows for our work."""
    measured = (work, seconds(ours), seconds(peer), f"{figure(peer / ours)}×")
    if goal is None:
        return Row(*measured)
    outcome = verdict(peer / ours >= goal)
    # Our own reads may be the fastest that were seen.
    floor = min(floor, ours)
    if peer / ours < goal and floor > peer / goal:
        outcome = f"beyond the hardware, which allows {figure(peer / floor)}×"
    return Row(*measured, f"≥ {goal:,g}×", outcome)


def no_slower(work: str, ours: float, other: float, goal: float | None) -> Row:
    """Two of our own times, of which the first may be `goal` times the second."""
    measured = (work, seconds(ours), seconds(other), f"{figure(ours / other)}× the time")
    if goal is None:
        return Row(*measured)
    return Row(*measured, f"≤ {goal:g}×", verdict(ours / other <= goal))


def share(work: str, ours: float, peak: float, unit: str, goal: float, most: float = 1) -> Row:
    """A rate against the machine's. Another limit of the hardware may allow only `most` of it."""
    outcome = verdict(ours / peak >= goal)
    if ours / peak < goal and most < goal:
        outcome = f"beyond the hardware, which allows {most:.0%}"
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
