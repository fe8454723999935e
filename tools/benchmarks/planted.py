"""Hypergraphs, documents and tables with a known answer, and how near an estimate comes to it."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.random import Generator

Array = np.ndarray[Any, Any]


@dataclass(frozen=True)
class Edges:
    """Edges of several sizes, with the groups that drew them."""

    members: Array
    sizes: Array
    groups: Array
    shares: Array
    memberships: Array

    def save(self, path: Path) -> None:
        """Writes an edge on each line."""
        marks = np.full(len(self.members), " ")
        marks[np.cumsum(self.sizes) - 1] = "\n"
        names = np.arange(len(self.memberships)).astype(np.bytes_)
        with path.open("wb") as file:
            for first in range(0, len(marks), 1 << 20):
                part = slice(first, first + (1 << 20))
                fields = np.char.add(names[self.members[part]], marks[part].astype(np.bytes_))
                file.write(fields.tobytes().replace(b"\0", b""))


def edges(
    rng: Generator,
    nodes: int,
    count: int,
    groups: int,
    *,
    sizes: tuple[int, int] = (2, 4),
    stray: float = 0.2,
    tail: float | None = None,
) -> Edges:
    """Each node has a main group, and a share `stray` of its weight in any groups.

    The nodes' weights follow Pareto's law with the index `tail`, if that is given.
    """
    weights = stray * rng.dirichlet(np.full(groups, 0.5), nodes)
    weights[np.arange(nodes), np.arange(nodes) % groups] += 1 - stray
    if tail:
        weights *= 1 + rng.pareto(tail, (nodes, 1))
    laws, shares = weights / weights.sum(0), np.linspace(1, 1.5, groups)
    shares /= shares.sum()
    picked, lengths = (
        rng.choice(groups, count, p=shares),
        rng.integers(*sizes, count, endpoint=True),
    )
    of_member = np.repeat(picked.astype(np.int16), lengths)
    members = np.empty(len(of_member), np.int32)
    for group in range(groups):
        places = of_member == group
        members[places] = rng.permutation(
            np.repeat(np.arange(nodes), rng.multinomial(places.sum(), laws[:, group]))
        )
    degrees = laws * shares
    return Edges(members, lengths, picked, shares, degrees / degrees.sum(1, keepdims=True))


def in_bursts(once: Edges, times: Array) -> Edges:
    """Logs each edge so many `times`."""
    lists = np.split(once.members, np.cumsum(once.sizes)[:-1])
    members = np.concatenate([np.tile(*pair) for pair in zip(lists, times, strict=True)])
    sizes, groups = np.repeat(once.sizes, times), np.repeat(once.groups, times)
    return replace(once, members=members, sizes=sizes, groups=groups)


def with_knots(rng: Generator, broad: Edges, knots: int) -> Edges:
    """Adds groups of two to five nodes that occur nowhere else, most of them in very few edges.

    An edge holds two or more distinct nodes of its knot.
    """
    nodes, groups = broad.memberships.shape
    widths, counts = rng.integers(2, 6, knots), np.minimum(rng.zipf(1.7, knots), 300)
    firsts, picked = nodes + np.cumsum(widths) - widths, np.repeat(np.arange(knots), counts)
    sizes = rng.integers(2, widths[picked], endpoint=True)
    members = [
        firsts[knot] + rng.permutation(widths[knot])[:size]
        for knot, size in zip(picked, sizes, strict=True)
    ]
    memberships = np.zeros((nodes + widths.sum(), groups + knots))
    memberships[:nodes, :groups] = broad.memberships
    memberships[nodes:, groups:] = np.repeat(np.eye(knots), widths, axis=0)
    expected = np.concatenate([broad.shares * len(broad.sizes), counts])
    return Edges(
        np.concatenate([broad.members, *members]),
        np.concatenate([broad.sizes, sizes]),
        np.concatenate([broad.groups, groups + picked]),
        expected / expected.sum(),
        memberships,
    )


# Each law has variance 1. With it stand its skewness and its excess kurtosis.
LAWS = {
    "Laplace": (lambda rng, n: rng.laplace(size=n) / 2**0.5, 0.0, 3.0),
    "uniform": (lambda rng, n: rng.uniform(-(3**0.5), 3**0.5, n), 0.0, -1.2),
    "exponential": (lambda rng, n: rng.exponential(size=n) - 1, 2.0, 6.0),
    "two-valued": (lambda rng, n: rng.choice([-1.0, 1.0], n), 0.0, -2.0),
}


def mixture(rng: Generator, rows: int, laws: list[str], gaussian: int = 0) -> tuple[Array, Array]:
    """A table of mixed sources, and the mixing column of each that is not Gaussian, as a row."""
    sources = [LAWS[law][0](rng, rows) for law in laws] + list(rng.normal(size=(gaussian, rows)))
    mixing = rng.normal(size=(len(sources), len(sources)))
    return np.array(sources).T @ mixing, mixing[: len(laws)]


def rand_index(first: Array, second: Array) -> float:
    """The adjusted Rand index of two labellings by small whole numbers."""
    table = np.zeros((first.max() + 1, second.max() + 1))
    np.add.at(table, (first, second), 1)
    both, rows, columns, every = (
        (counts * (counts - 1) / 2).sum()
        for counts in (table, table.sum(1), table.sum(0), np.array(table.sum()))
    )
    chance = rows * columns / every
    return float((both - chance) / ((rows + columns) / 2 - chance))


def interference(unmixing: Array, mixing: Array) -> float:
    """The root mean square of what each estimated source has of the others, over its own."""
    squares = (unmixing @ mixing.T) ** 2
    return float(np.sqrt((squares.sum(1) / squares.max(1) - 1).mean()))
