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


def faster(work: str, ours: float, peer: float, goal: float | None) -> Row:
    """Two times, of which the first should be `goal` times shorter."""
    measured = (work, seconds(ours), seconds(peer), f"{figure(peer / ours)}×")
    if goal is None:
        return Row(*measured)
    return Row(*measured, f"≥ {goal:,g}×", verdict(peer / ours >= goal))


def no_slower(work: str, ours: float, other: float, goal: float | None) -> Row:
    """Two of our own times, of which the first may be `goal` times the second."""
    measured = (work, seconds(ours), seconds(other), f"{figure(ours / other)}× the time")
    if goal is None:
        return Row(*measured)
    return Row(*measured, f"≤ {goal:g}×", verdict(ours / other <= goal))


def share(work: str, ours: float, peak: float, unit: str, goal: float) -> Row:
    """A rate against the machine's."""
    reached, possible = (f"{figure(rate / 1e9)} {unit}" for rate in (ours, peak))
    met = verdict(ours >= goal * peak)
    return Row(work, reached, possible, f"{ours / peak:.0%}", f"≥ {goal:.0%}", met)


def either(work: str, first: Row, second: Row) -> Row:
    """One measurement that has two ways to meet its goal."""
    return Row(
        work,
        f"{first.ours}, {second.ours}",
        f"{first.against}, {second.against}",
        f"{first.result}, {second.result}",
        f"{first.goal} or {second.goal}",
        verdict(not (first.missed and second.missed)),
    )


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
