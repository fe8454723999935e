"""A function for each command."""

import os
from collections.abc import Hashable, Iterable
from typing import Any, TypeVar, cast

import numpy as np

from _tpca import native

from . import _arrays, _edges
from ._arrays import PATHS, Path
from ._keywords import as_pairs, run, with_keywords
from ._record import Result
from ._results import (
    EigResult,
    FitResult,
    GenerateResult,
    GroupsResult,
    MomentsResult,
    SimulateResult,
    StudyResult,
    ThresholdResult,
)

Kind = TypeVar("Kind", bound=Result)


def _result(kind: type[Kind], options: dict[str, Any], record: native.Record, **given: Any) -> Kind:
    """A dry run has only what all results share."""
    return cast(Kind, Result(record)) if options.get("dry_run") else kind(record, **given)


def _on_tensor(command: str, tensor: Any, options: dict[str, Any]) -> native.Record:
    if isinstance(tensor, PATHS):
        return run(command, options, tensor)
    return run(command, options, data=_arrays.tensor(tensor))


@with_keywords
def fit(tensor: Any, **options: Any) -> FitResult:
    """Finds the spikes in a tensor, with confidence intervals.

    Parameters
    ----------
    tensor
        An array with n entries along each of 2 to 8 modes, which is read in place; a sparse array
        of SciPy's; `(coordinates, values)` or `(coordinates, values, shape)`; or a path.

    Examples
    --------
    >>> import numpy as np, tpca
    >>> v = np.ones(30) / np.sqrt(30)
    >>> noise = np.random.default_rng(1).normal(size=(30, 30, 30)) / np.sqrt(30)
    >>> found = tpca.fit(10 * np.einsum("i,j,k", v, v, v) + noise, contrast=[(0, 1)])
    >>> found.vectors.shape
    (1, 30)
    >>> bool(found.beta.low[0] < 10 < found.beta.high[0])
    True
    """
    return _result(FitResult, options, _on_tensor("fit", tensor, options))


@with_keywords
def eig(tensor: Any, **options: Any) -> EigResult:
    """Runs the bare iteration from many starts, and lists the eigenpairs that it reaches.

    Parameters
    ----------
    tensor
        As for `fit`.

    Examples
    --------
    >>> import tpca
    >>> diagonal = ([(0, 0, 0), (1, 1, 1)], [3.0, 2.0])
    >>> tpca.eig(diagonal).eigenvalues[:2].round(6).tolist()
    [3.0, 2.0]
    """
    return _result(EigResult, options, _on_tensor("eig", tensor, options))


@with_keywords
def groups(edges: Any, *, pair: Iterable[Any] | None = None, **options: Any) -> GroupsResult:
    """Finds overlapping groups in a hypergraph, or topics in documents.

    Parameters
    ----------
    edges
        A list of edges, each a list of hashable names; a dict of such edges; a hypergraph of XGI's;
        a sparse matrix of counts, edges × nodes; a data frame, with its `format`; or a path.

    Examples
    --------
    >>> import itertools, tpca
    >>> edges = [*itertools.combinations("abcdefgh", 3), *itertools.combinations("stuvwxyz", 3)]
    >>> found = tpca.groups(edges, pair=[("a", "b")])
    >>> found.memberships.shape, found.pairs[0]["verdict"]
    ((16, 2), 'same')
    """
    pairs = as_pairs(() if pair is None else pair, "pair")
    if isinstance(edges, PATHS):
        named = [list(map(_arrays.label, nodes)) for nodes in pairs]
        return _result(GroupsResult, options, run("groups", options, edges, pairs=named))
    read = _edges.read(edges, options.get("format"))
    nodes = _edges.labelled(read.nodes)
    labels = {node: label for label, node in nodes.items()} if pairs else {}
    for node in (node for both in pairs for node in both):
        if not isinstance(node, Hashable) or node not in labels:
            raise ValueError(f"`pair`: no node is named {node!r}")
    names = read.names and list(map(_arrays.label, read.names))
    data = (list(nodes), (read.members, read.ends), read.weights, names)
    record = run("groups", options, data=data, pairs=[[labels[a], labels[b]] for a, b in pairs])
    return _result(GroupsResult, options, record, nodes=nodes, edges=read.names)


@with_keywords
def moments(table: Any, **options: Any) -> MomentsResult:
    """Finds the independent components of a table, by their kurtosis or their skewness.

    Parameters
    ----------
    table
        An array or a data frame with a sample in each row, or a path.

    Examples
    --------
    >>> import numpy as np, tpca
    >>> sources = np.random.default_rng(1).uniform(-1, 1, size=(5000, 2))
    >>> found = tpca.moments(sources @ [[1.0, 0.5], [0.2, 1.0]])
    >>> found.beta.estimate.round(1).tolist()
    [-1.2, -1.2]
    """
    if isinstance(table, PATHS):
        return _result(MomentsResult, options, run("moments", options, table))
    record = run("moments", options, data=_arrays.table(table))
    return _result(MomentsResult, options, record, columns=_arrays.column_names(table))


@with_keywords
def simulate(**options: Any) -> SimulateResult:
    """Plants spikes in noise, fits them, and compares with the truth.

    Examples
    --------
    >>> import tpca
    >>> found = tpca.simulate(n=40, beta=[12, -9], noise="symmetric")
    >>> abs(found.vectors @ found.spikes.T).round().tolist()
    [[1.0, 0.0], [0.0, 1.0]]
    """
    return _result(SimulateResult, options, run("simulate", options))


@with_keywords
def generate(path: Path | None = None, **options: Any) -> GenerateResult:
    """Draws the tensor that `simulate` would fit.

    Parameters
    ----------
    path
        The .npy file to write. Without one, the tensor passes through a temporary file into memory.

    Examples
    --------
    >>> import tpca
    >>> planted = tpca.generate(n=20, k=4, beta=15)
    >>> planted.tensor.shape, planted.spikes.shape
    ((20, 20, 20, 20), (1, 20))
    """
    if path is not None:
        if not isinstance(path, PATHS):
            raise ValueError("the first argument is the file to write: give the rest as keywords")
        record = run("generate", options, path)
        return _result(GenerateResult, options, record, tensor=os.path.abspath(os.fsdecode(path)))
    from tempfile import TemporaryDirectory

    with TemporaryDirectory(dir=options.get("scratch")) as folder:
        file = os.path.join(folder, "tensor.npy")
        record = run("generate", options, file)
        tensor = None if options.get("dry_run") else np.load(file)
    return _result(GenerateResult, options, record, tensor=tensor)


@with_keywords
def study(**options: Any) -> StudyResult:
    """Runs trials over a grid: recovery, mixture weights and coverage.

    A grid is a number, a list, or text such as "1e3:1e9:x10".

    Examples
    --------
    >>> import tpca
    >>> found = tpca.study(n=[100, 10**9], sweep=[0.1, 10], trials=200)
    >>> found.tables["summary"]["recovered"].round().tolist()
    [0.0, 1.0, 0.0, 1.0]
    """
    return _result(StudyResult, options, run("study", options))


@with_keywords
def threshold(**options: Any) -> ThresholdResult:
    """Finds for each n the strength at which half the trials, or another share, recover the spike.

    A grid is a number, a list, or text such as "1e3:1e9:x10".

    Examples
    --------
    >>> import tpca
    >>> table = tpca.threshold(n=[10**4, 10**6], init="trace", trials=300).tables["threshold"]
    >>> (table["beta_half"] / table["n"] ** 0.25).round().tolist()
    [1.0, 1.0]
    """
    return _result(ThresholdResult, options, run("threshold", options))
