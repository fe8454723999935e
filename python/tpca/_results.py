"""The result of each command: its arrays, and what can still be asked of it."""

import operator
from collections.abc import Hashable, Sequence
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np

from . import _arrays, _edges
from ._arrays import NDArray
from ._keywords import as_rows
from ._record import Floats, Interval, Result, floats, intervals, parsed


class Contrast(NamedTuple):
    """v[i] - v[j] in each component, and the two-sided p-value of its being zero."""

    estimate: Floats
    se: Floats
    low: Floats
    high: Floats
    p_value: Floats


class Pair(NamedTuple):
    """The chance that an edge of each of two nodes lies in one group, and the verdict on them."""

    estimate: float
    se: float
    low: float
    high: float
    verdict: Literal["same", "different", "undecided"]


class FitResult(Result):
    """The spikes of a tensor, by falling |eigenvalue|."""

    _shown = "strengths"

    vectors: Floats
    """Components × n: the unit vector of each spike."""
    candidates: Floats
    """Likewise for the terms that were found, but are not claimed."""

    @cached_property
    def eigenvalues(self) -> Floats:
        """X[u^k] for each component."""
        return floats(self._fields["components"], "eigenvalue")

    @cached_property
    def beta(self) -> Interval:
        """The strength of each component."""
        return intervals([found["beta"] for found in self._fields["components"]])

    @cached_property
    def coordinates(self) -> Interval:
        """Components × n: the coordinates of each spike, corrected for bias."""
        table = self.tables["coordinates"]
        parts = (table[part].astype(np.float64) for part in Interval._fields)
        return Interval(*(part.reshape(self.vectors.shape) for part in parts))

    def contrast(self, i: int, j: int) -> Contrast:
        """Estimates and tests v[i] - v[j]. The indices count from `index_base`.

        >>> import tpca
        >>> fit = tpca.simulate(signal=[1] * 10 + [-1] * 10, beta=10)
        >>> bool(fit.contrast(0, 19).p_value[0] < 1e-6)
        True
        """
        try:
            found = parsed(self._model.contrast(operator.index(i), operator.index(j)))
        except OverflowError:
            raise ValueError(f"`contrast` {i},{j}: these are no indices of the tensor") from None
        differences = intervals([contrast["difference"] for contrast in found])
        return Contrast(*differences, floats(found, "p_value"))

    def functional(self, a: Any) -> Interval:
        """Estimates <a, v> in each component. For a vector in each row of `a`, components × rows.

        >>> import numpy as np, tpca
        >>> tpca.simulate(n=20, beta=[12, 9]).functional(np.eye(20)[:3]).estimate.shape
        (2, 3)
        """
        found = parsed(self._model.functionals(as_rows(a, "functionals")))
        return intervals([entry for row in found for entry in row], len(found), *np.shape(a)[:-1])


class _Planted(Result):
    @cached_property
    def spikes(self) -> Floats:
        """The planted unit vectors, one in each row."""
        return np.frombuffer(self._model.planted()).reshape(-1, self._fields["n"])


class SimulateResult(FitResult, _Planted):
    """The fit of a planted tensor, beside the truth."""


class GenerateResult(_Planted):
    """A planted tensor. It can stand wherever an array can."""

    @property
    def tensor(self) -> NDArray[np.floating[Any]]:
        """Its cells. Those of a file are mapped, and not read."""
        tensor = self._given["tensor"]
        return np.load(tensor, mmap_mode="r") if isinstance(tensor, str) else tensor  # type: ignore[no-any-return]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        return np.array(self.tensor, dtype) if copy else np.asarray(self.tensor, dtype)

    def __repr__(self) -> str:
        report = super().__repr__()
        return report if isinstance(self._given["tensor"], str) else report.splitlines()[0]


class EigResult(Result):
    """The distinct limits of the iteration, by falling |eigenvalue|."""

    _shown = "limits"

    vectors: Floats
    """Limits × n: the unit vector of each."""

    @cached_property
    def eigenvalues(self) -> Floats:
        """X[u^k] for each limit."""
        return floats(self._fields["limits"], "eigenvalue")


class GroupsResult(Result):
    """The groups of a hypergraph, the largest first."""

    _shown = "nodes"

    memberships: Floats
    """Nodes × groups: the share of each node's edges that belong to each group."""
    memberships_low: Floats
    """The lower ends of their intervals, if there were replicates."""
    memberships_high: Floats
    """The upper ends."""

    @cached_property
    def names(self) -> list[Hashable]:
        """The nodes as they were given, in the order of `memberships`."""
        labels, given = self._model.nodes(), self._given.get("nodes")
        return [given[label] if given else label for label in labels]

    @cached_property
    def shares(self) -> Interval:
        """Each group's share of the edges."""
        return intervals([group["share"] for group in self._fields["groups"]])

    @cached_property
    def labels(self) -> NDArray[np.int64]:
        """The main group of each node, or -1 where the data cannot tell."""
        return np.nan_to_num(self.tables["nodes"]["group"], nan=-1).astype(np.int64)

    def pair(self, a: Hashable, b: Hashable) -> Pair:
        """Asks whether two nodes are in one group.

        >>> import itertools, tpca
        >>> edges = [*itertools.combinations("abcdefgh", 3), *itertools.combinations("stuvwxyz", 3)]
        >>> tpca.groups(edges).pair("a", "z").verdict
        'different'
        """
        for node in (a, b):
            if not isinstance(node, Hashable) or self._key(node) not in self._places:
                raise ValueError(f"`pair`: no node is named {node!r}")
        places = [self._places[self._key(node)] for node in (a, b)]
        together, verdict = parsed(self._model.pair(*places))
        estimate, se, low, high = (part.item() for part in intervals([together]))
        return Pair(estimate, se, low, high, verdict)

    def predict(self, edges: Any) -> NDArray[np.int64]:
        """The likeliest group of each of some edges, or -1 if none of its members is known."""
        return np.frombuffer(self._model.assign(self._members(edges)), np.int64)

    def transform(self, edges: Any) -> Floats:
        """Edges × groups: the chance of each group, were an edge's members drawn independently."""
        chances = np.frombuffer(self._model.chances(self._members(edges)))
        return chances.reshape(-1, len(self._fields["groups"]))

    @cached_property
    def _places(self) -> dict[Hashable, int]:
        return {name: place for place, name in enumerate(self.names)}

    def _key(self, node: Hashable) -> Hashable:
        """A file's names are text, so 7 stands for "7" there."""
        return node if self._given.get("nodes") else _edges.node_label(node)

    def _members(self, edges: Any) -> tuple[NDArray[Any], NDArray[Any]]:
        read = _edges.read(edges, None)
        return read._replace(nodes=list(map(self._key, read.nodes))).among(self._places)

    def _named_columns(self, table: str) -> dict[str, Sequence[Any]]:
        if table == "nodes":
            return {"node": self.names}
        return {"edge": self._given["edges"]} if self._given.get("edges") else {}


class MomentsResult(Result):
    """The independent components of a table, the strongest first."""

    _shown = "components"

    sources: Floats
    """Samples × components."""

    @cached_property
    def beta(self) -> Interval:
        """The skewness or excess kurtosis of each source."""
        return intervals([found["beta"] for found in self._fields["components"]])

    @cached_property
    def mixing(self) -> Interval:
        """Columns × components: what each source, of variance 1, adds to each column."""
        parts = intervals([found["mixing"] for found in self._fields["components"]], *self._shape)
        return Interval(*(part.T for part in parts))

    @cached_property
    def unmixing(self) -> Floats:
        """Components × columns: the rows that give the sources from a centred sample."""
        return floats(self._fields["components"], "unmixing").reshape(self._shape)

    @cached_property
    def mean(self) -> Floats:
        """The mean of each column."""
        return np.array(self._fields["mean"], np.float64)

    @cached_property
    def columns(self) -> list[Hashable]:
        """The names of the columns, as they were given."""
        return list(self._given.get("columns") or self._fields["columns"])

    def transform(self, table: Any) -> Floats:
        """Rows × components: the sources in any table with the same columns."""
        cells, names = _arrays.table(table)
        fitted = self._fields["columns"]
        if cells.shape[1] != len(fitted) or names and names != fitted and self._is_named:
            given = names or f"{cells.shape[1]} columns"
            raise ValueError(f"this table has {given}, but the columns of the fit are {fitted}")
        if (wrong := np.argwhere(~np.isfinite(cells))).size:
            raise ValueError(f"the entry at index {wrong[0].tolist()} is not finite")
        sources = np.frombuffer(self._model.sources((cells, None)))
        return sources.reshape(len(cells), self._shape[0])

    @property
    def _is_named(self) -> bool:
        numbered = list(map(str, range(self._shape[1])))
        return bool(self._given.get("columns")) or self._fields["columns"] != numbered

    @property
    def _shape(self) -> tuple[int, int]:
        return len(self._fields["components"]), len(self._fields["columns"])

    def _named_columns(self, table: str) -> dict[str, Sequence[Any]]:
        return {"column": self.columns * self._shape[0]} if table == "mixing" else {}


class StudyResult(Result):
    """The rates of a study. `tables["summary"]` has a row for each cell and spike."""

    _shown = "summary"


class ThresholdResult(Result):
    """The thresholds of a search. `tables["threshold"]` has a row for each."""

    _shown = "threshold"
