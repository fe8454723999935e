"""Tensors made in NumPy, with the truth about them."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from pathlib import Path
from typing import Any

import numpy as np
from numpy.random import Generator

Array = np.ndarray[Any, Any]
# Turns i.i.d. N(0, 1/n) noise into noise of another kind.
Noise = Callable[[Array, Generator], Array]


@dataclass(frozen=True)
class Planted:
    cells: Array
    strengths: Array
    spikes: Array

    def times(self, factor: float) -> "Planted":
        return replace(self, cells=factor * self.cells, strengths=factor * self.strengths)


def power(vector: Array, k: int) -> Array:
    return np.asarray(reduce(np.multiply.outer, [vector] * k))


def independent(z: Array, _: Generator) -> Array:
    return z


def symmetric(z: Array, _: Generator) -> Array:
    orderings = list(itertools.permutations(range(z.ndim)))
    return np.asarray(sum(z.transpose(modes) for modes in orderings) / len(orderings))


def first_two_symmetric(z: Array, _: Generator) -> Array:
    return np.asarray((z + z.swapaxes(0, 1)) / 2**0.5)


def heavy_tailed(z: Array, rng: Generator) -> Array:
    """Student's t with three degrees of freedom, whose fourth moment is infinite."""
    return np.asarray(rng.standard_t(3, z.shape) / len(z) ** 0.5)


def uneven(z: Array, _: Generator) -> Array:
    """The slabs' scales rise threefold from the first to the last."""
    return np.asarray((z.T * np.linspace(0.5, 1.5, len(z))).T)


def uneven_symmetric(z: Array, rng: Generator) -> Array:
    return symmetric(uneven(z, rng), rng)


def absent(z: Array, _: Generator) -> Array:
    return np.zeros_like(z)


def spiked(
    rng: Generator,
    n: int,
    k: int,
    strengths: Sequence[float],
    noise: Noise = independent,
    overlap: float = 0,
) -> Planted:
    """Orthonormal spikes, but for the `overlap` of the first two."""
    spikes = np.linalg.qr(rng.normal(size=(n, len(strengths))))[0].T
    if overlap:
        spikes[1] = overlap * spikes[0] + (1 - overlap**2) ** 0.5 * spikes[1]
    cells = noise(rng.normal(scale=n**-0.5, size=(n,) * k), rng)
    for strength, spike in zip(strengths, spikes, strict=True):
        cells += strength * power(spike, k)
    return Planted(cells, np.array(strengths), spikes)


def bernoulli(rng: Generator, n: int, density: float = 0.1) -> Planted:
    """Order 3, with entries that are 1 with probability density · w_i w_j w_l."""
    weights = rng.uniform(0.6, 1.4, n)
    cells = rng.random((n, n, n)) < density * power(weights, 3)
    length = np.linalg.norm(weights)
    return Planted(cells, np.array([density * length**3]), np.array([weights / length]))


def hypergraph(rng: Generator, n: int, density: float = 0.1) -> Planted:
    """The same, with only the cells i < j < l: each edge once."""
    planted, (first, second, third) = bernoulli(rng, n, density), np.ogrid[:n, :n, :n]
    return replace(planted, cells=planted.cells & (first < second) & (second < third))


def graph(rng: Generator, weights: Array, degree: float) -> Array:
    """An adjacency matrix with about this mean degree, and degrees in proportion to `weights`."""
    chances = degree * len(weights) * power(weights / weights.sum(), 2)
    upper = np.triu(rng.random(chances.shape) < chances, 1)
    return np.asarray(upper | upper.T)


def save(path: Path, cells: Array) -> None:
    """In the format of the path's suffix."""
    if path.suffix == ".tns":
        lines = np.column_stack([np.argwhere(cells) + 1, cells[cells != 0]])
        line = "%d " * cells.ndim + "%r\n"
        with path.open("w") as file:
            for chunk in np.array_split(lines, len(lines) // 100_000 + 1):
                file.write(line * len(chunk) % tuple(chunk.ravel().tolist()))
    elif path.suffix == ".npz":
        np.savez_compressed(path, cells)
    else:
        np.save(path, cells)
