"""Hypergraphs as people hold them, as the tuples that the native module reads."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping
from collections.abc import Set as AbstractSet
from itertools import chain, count
from typing import Any, NamedTuple
from unicodedata import normalize

import numpy as np

from ._arrays import NDArray, column_names, is_sparse, label, numbers, packed, whole

# The native module numbers members in 32 bits.
_MOST_MEMBERS = 2**32 - 1


class Edges(NamedTuple):
    """The members of one edge after another, as places among the nodes."""

    nodes: list[Hashable]
    members: NDArray[np.uint32]
    ends: NDArray[np.uintp]
    weights: NDArray[np.float64] | None = None
    names: list[Hashable] | None = None

    def among(self, places: Mapping[Hashable, int]) -> tuple[NDArray[Any], NDArray[Any]]:
        """The members at these `places`, and the ends. Other members are left out."""
        known = np.array([places.get(node, -1) for node in self.nodes], np.int64)[self.members]
        kept = np.concatenate([[0], np.cumsum(known >= 0)])
        return packed(known[known >= 0], np.uint32), packed(kept[self.ends], np.uintp)


def read(data: Any, format: str | None = None) -> Edges:
    """Any edges. With a `format`, each row is read as a line of such a file would be."""
    if isinstance(data, Edges):
        return data
    if format not in (None, "lines", "weighted", "incidence"):
        raise ValueError("`format`: for edges in memory, give lines, weighted or incidence")
    is_hypergraph = hasattr(getattr(data, "edges", None), "members")
    if format is not None and (is_hypergraph or is_sparse(data) or _is_named(data)):
        raise ValueError(f"`format` is for rows, so leave it out for a {type(data).__name__}")
    if is_hypergraph:
        return _of_xgi(data)
    if is_sparse(data):
        return of_counts(data)
    if _is_named(data):
        return _of_rows(data.values())._replace(names=list(data))
    rows = _rows(data, format)
    if format == "incidence":
        joined = defaultdict[Hashable, list[Hashable]](list)
        for row in filter(None, map(list, rows)):
            joined[row[0]] += row[1:]
        return read(joined)
    if format == "weighted":
        rows = [list(row) for row in rows]
        weights = numbers([row.pop() if row else None for row in rows], "the weights")
        return _of_rows(rows)._replace(weights=packed(weights, np.float64))
    return _of_rows(rows)


def _is_named(data: Any) -> bool:
    """Whether it maps names to edges. The edges of a graph of NetworkX's are a set too."""
    return isinstance(data, Mapping) and not isinstance(data, AbstractSet)


def _rows(data: Any, format: str | None) -> list[Any]:
    """The rows of a data frame, of an array or of any iterable."""
    if column_names(data) is not None:
        if format is None:
            raise ValueError(
                "the columns of a data frame may mean several things. Pass `format` lines if all "
                "are members, weighted if a weight comes last, or incidence if an edge's name "
                "comes first"
            )
        data = np.asarray(data, dtype=object)
    elif hasattr(data, "__array__"):
        data = np.asanyarray(data)
        if format is None and data.ndim == 2 and data.dtype.kind in "biuf":
            _refuse_matrix(data)
    if isinstance(data, np.ndarray):
        data = data.tolist()
    if not isinstance(data, Iterable) or isinstance(data, str | bytes):
        raise ValueError(f"{data!r:.60} is no list of edges")
    rows = list(data)
    for kind in set(map(type, rows)):
        if issubclass(kind, str | bytes | Mapping) or not issubclass(kind, Iterable):
            place = next(place for place, row in enumerate(rows) if type(row) is kind)
            raise ValueError(
                f"edge {place} is {rows[place]!r:.60}, but an edge is a list of its members. For "
                "documents, give text.split() of each"
            )
    return rows


def _refuse_matrix(rows: NDArray[Any]) -> None:
    """A row of members seldom repeats one, and a row of counts nearly always does."""
    ordered = np.sort(whole(rows, "the edges"), axis=1)
    if 2 * (ordered[:, 1:] == ordered[:, :-1]).any(axis=1).sum() > len(rows):
        raise ValueError(
            "most rows repeat a number, like a matrix of counts. If it counts nodes in edges, "
            "pass it as a scipy.sparse.csr_array. If the rows list members, pass `format` lines"
        )


def _of_rows(rows: Iterable[Any], nodes: Iterable[Hashable] = ()) -> Edges:
    """These rows, and any further `nodes`."""
    edges = [
        row if isinstance(row, list | tuple) else _ordered(row) for row in _rows(rows, "lines")
    ]
    ends = np.cumsum(np.fromiter(map(len, edges), np.uintp, len(edges)), dtype=np.uintp)
    places = defaultdict[Hashable, int](count().__next__)
    try:
        members = np.fromiter(map(places.__getitem__, chain.from_iterable(edges)), np.uint32)
    except TypeError as error:
        raise ValueError(f"the name of a node must be hashable: {error}") from None
    for node, place in places.items():
        if _is_missing(node):
            edge = np.searchsorted(ends, np.argmax(members == place), side="right")
            raise ValueError(f"edge {edge} has the member {node!r}, which is a missing value")
    return Edges([*places, *(node for node in nodes if node not in places)], members, ends)


def _ordered(edge: Iterable[Hashable]) -> list[Hashable]:
    """The order of a set of strings changes between processes, and would change the result."""
    return sorted(edge, key=repr) if isinstance(edge, set | frozenset) else list(edge)


def _is_missing(name: Hashable) -> bool:
    try:
        return name is None or bool(name != name)  # noqa: PLR0124
    except TypeError:
        # pandas.NA has no truth value.
        return True


def _of_xgi(hypergraph: Any) -> Edges:
    members = hypergraph.edges.members(dtype=dict)
    edges = _of_rows(members.values(), hypergraph.nodes)._replace(names=list(members))
    weights = [hypergraph.edges[name].get("weight") for name in members]
    if all(weight is None for weight in weights):
        return edges
    weights = [1 if weight is None else weight for weight in weights]
    return edges._replace(weights=packed(numbers(weights, "the weights"), np.float64))


def of_counts(matrix: Any) -> Edges:
    """A sparse matrix that says how often each edge, a row, has each node, a column."""
    if matrix.ndim != 2:
        raise ValueError(
            "a sparse array of edges has a row for each edge, and a column for each node"
        )
    matrix = matrix.tocsr(copy=True)
    matrix.sum_duplicates()
    counts = numbers(matrix.data, "the counts").astype(np.float64)
    if (wrong := np.flatnonzero(~(counts >= 0) | (counts != np.floor(counts)))).size:
        row = int(np.searchsorted(matrix.indptr, wrong[0], side="right")) - 1
        entry = f"the entry at index {[row, int(matrix.indices[wrong[0]])]}"
        raise ValueError(f"{entry} is {counts[wrong[0]]}, but counts are whole numbers from 0")
    if counts.sum() > _MOST_MEMBERS:
        raise ValueError(f"the counts add up to {counts.sum():.3g}; the most is {_MOST_MEMBERS}")
    repeats = counts.astype(np.intp)
    members = packed(np.repeat(matrix.indices, repeats), np.uint32)
    ends = np.concatenate([[0], np.cumsum(repeats)])[matrix.indptr[1:]]
    return Edges(list(range(matrix.shape[1])), members, packed(ends, np.uintp))


def node_label(node: Hashable) -> str:
    """The label of a node, in the composed form of Unicode that the readers of files give it."""
    text = label(node)
    return text if text.isascii() else normalize("NFC", text)


def labelled(nodes: Iterable[Hashable]) -> dict[str, Hashable]:
    """The nodes by their labels. Names that would look alike, as 1 and "1" do, are set apart."""
    by_label: dict[str, Hashable] = {}
    for node in nodes:
        text = node_label(node)
        if text in by_label:
            text = f"{text} ({len(by_label)})"
        while text in by_label:
            text += "'"
        by_label[text] = node
    return by_label
