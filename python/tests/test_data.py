"""Data as people hold it gives what its file gives, or a refusal that names the cause."""

import tracemalloc
from collections.abc import Callable
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pytest
import scipy.io
import scipy.sparse
import xgi
from conftest import agrees

import tpca

pytestmark = pytest.mark.filterwarnings("ignore::tpca.Caution")


def in_a_record(x: Any) -> Any:
    """Unaligned, and with strides that are no multiples of an entry."""
    records = np.zeros(x.shape, [("flag", "u1"), ("value", x.dtype)])
    records["value"] = x
    return records["value"]


LAYOUTS: list[Callable[[Any], Any]] = [
    lambda x: x,
    lambda x: np.pad(x, 1)[1:-1, 1:-1, 1:-1].astype(x.dtype, copy=False),
    lambda x: np.flip(np.flip(x, (0, 2)).copy(), (0, 2)),
    lambda x: x.transpose(2, 0, 1).copy().transpose(1, 2, 0),
    in_a_record,
]


@pytest.mark.parametrize("dtype", ["?", "i1", ">i2", "u4", "i8", "f2", "f4", ">f8", "f8", "g"])
def test_any_real_type_and_strides_are_read(tensor: Any, dtype: str) -> None:
    x = (tensor > 0.1 if dtype == "?" else 10 * tensor + 40 * (dtype == "u4")).astype(dtype)
    np.save("x.npy", x)
    expected = tpca.fit("x.npy")
    assert len(expected.vectors) > 0
    for layout in LAYOUTS:
        found = tpca.fit(layout(x)).to_dict()
        assert found["components"] == expected.components
        assert found["settings"]["precision"] == expected.settings["precision"]
    np.testing.assert_allclose(tpca.fit(np.asfortranarray(x)).vectors, expected.vectors, atol=1e-4)


def test_whatever_gives_an_array_is_read(tensor: Any) -> None:
    class Lender:
        def __array__(self, dtype: Any = None, copy: Any = None) -> Any:
            return tensor

    mapped, unmasked = np.load("x.npy", mmap_mode="r"), np.ma.masked_invalid(tensor)
    expected = tpca.fit("x.npy").components
    for data in (Lender(), mapped, unmasked, tensor.tolist(), tuple(tensor), tensor.astype(object)):
        assert tpca.fit(data).components == expected
    ones = tpca.eig(np.broadcast_to(np.float32(1), (4, 4, 4)))
    assert ones.eigenvalues[0] == pytest.approx(8)


def test_python_makes_no_copy() -> None:
    x = np.random.default_rng(1).integers(0, 9, (60, 60, 120), np.int16)[:, :, ::2]
    tracemalloc.start()
    tpca.eig(x, starts=1, max_iter=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < x.nbytes / 10


def test_missing_values_are_refused_with_their_index(tensor: Any) -> None:
    masked = np.ma.array(tensor)
    masked[3, 1, 4] = np.ma.masked
    with_none = tensor.astype(object)
    with_none[3, 1, 4] = None
    nan = masked.filled(np.nan)
    for data in (masked, list(masked), nan, np.asfortranarray(nan), in_a_record(nan), with_none):
        with pytest.raises(ValueError, match=r"index \[3, 1, 4\]"):
            tpca.fit(data)
    for table in (masked[:, :, 4].reshape(-1, 4), nan[:, :, 4].reshape(-1, 4)):
        with pytest.raises(ValueError, match=r"\[12, 1\]|row 12.*column 1"):
            tpca.moments(table)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (np.ones((3, 3), complex), "complex128, and are not real"),
        (np.zeros((3, 3), "M8[s]"), "datetime64"),
        ([["1", "2"], ["3", "4"]], "not real numbers"),
        (np.ones((3, 4, 4)), r"not cubical: its shape is \(3, 4, 4\)"),
        (np.ones(3), "order|mode"),
        (np.ones((0, 0)), "."),
        (2.0, "one number"),
        (None, "the tensor is None"),
        (([(0, 1), (1, -1)], [1, 2]), r"entry 1 of the list has the indices \[1, -1\]"),
        (([(0, 1), (1, 0.5)], [1, 2]), "not a whole number"),
        (([(0, 1), (1, 0)], [1, np.inf]), r"index \[1, 0\] is inf"),
        (([(0, 1), (1, 0), (0, 1)], [1, 2, 3]), "entries 0 and 2 of the list are one cell"),
        (([(0, 1, 2), (1, 2, 3)], [1, 1]), "pass `symmetrize`"),
        (([(0, 1), (1, 0)], [1, 2, 3]), "2 cells, but there are 3 values"),
    ],
)
def test_what_is_no_tensor_is_refused(data: Any, message: str) -> None:
    with pytest.raises(ValueError, match=message):
        tpca.fit(data)


def test_lists_of_cells_give_what_their_files_give() -> None:
    rng = np.random.default_rng(1)
    triples = np.array(list(combinations(range(24), 3)))
    cells = triples[rng.random(len(triples)) < np.where(triples[:, 2] < 12, 0.9, 0.05)]
    values = rng.uniform(0.9, 1.1, len(cells))
    np.savetxt("x.tns", np.column_stack([cells + 1, values]), "%d %d %d %.17g")
    expected = tpca.fit("x.tns", symmetrize=True)
    assert len(expected.vectors) == 1
    for data in [
        (cells, values),
        (tuple(cells.T), values),
        (values, tuple(cells.T)),
        (cells.tolist(), values, [24] * 3),
    ]:
        found = tpca.fit(data, symmetrize=True)
        assert (found.components, found.index_base) == (expected.components, 0)


def test_a_sparse_array_is_the_sum_of_its_entries(tensor: Any) -> None:
    cells = np.nonzero(tensor)
    twice = (np.tile(tensor[cells] / 2, 2), tuple(np.tile(cells, 2)))
    found = tpca.fit(scipy.sparse.coo_array(twice, tensor.shape))
    np.testing.assert_allclose(found.beta, tpca.fit(tensor).beta, rtol=1e-6)
    matrix = scipy.sparse.random_array((3000, 3000), density=0.002, rng=1, format="csr")
    scipy.io.mmwrite("x.mtx", matrix, precision=17)
    listed = tpca.eig(scipy.sparse.csr_matrix(matrix), starts=2)
    assert listed.storage["sparse"]
    assert listed.eigenvalues == pytest.approx(tpca.eig("x.mtx", starts=2).eigenvalues)


def test_edges_in_any_form_give_what_their_file_gives(edges: list[list[int]]) -> None:
    agrees(tpca.groups(edges, pair=(1, 24)), "groups edges.txt --pair 1,24")
    expected = tpca.groups("edges.txt")
    pairs = [(f"e{place}", node) for place, edge in enumerate(edges) for node in edge]
    counts = scipy.sparse.coo_array(
        ([1] * len(pairs), ([int(e[1:]) for e, _ in pairs], [n - 1 for _, n in pairs]))
    )
    for data, form in [
        (map(iter, edges), None),
        (dict(enumerate(edges)), None),
        (counts, None),
        (pd.DataFrame(pairs), "incidence"),
        ([[*edge, 1] for edge in edges], "weighted"),
    ]:
        assert np.array_equal(tpca.groups(data, format=form).memberships, expected.memberships)


def test_xgi_keeps_its_weights_and_its_lone_nodes(edges: list[list[int]]) -> None:
    hypergraph = xgi.Hypergraph(edges)
    hypergraph.add_node("alone")
    hypergraph.add_edge([1, 2, 3], idx="heavy", weight=5)
    found = tpca.groups(hypergraph)
    nodes = pd.DataFrame(found.tables["nodes"]).set_index("node")
    assert nodes.degree["alone"] == 0
    assert nodes.degree[1] == 5 + sum(1 in edge for edge in edges)
    assert found.tables["edges"]["edge"][-1] == "heavy"
    assert found.pair(1, 24).verdict == "different"


def test_any_hashable_names_come_back_as_they_were(edges: list[list[int]]) -> None:
    odd = [(1, 2), "(1, 2)", 7, "7", "7.0", " a", "a", "", "=1+1", 'a,"b', frozenset([1]), "\udc80"]
    names: list[Any] = [None, *odd, *((place, "x") for place in range(10)), "\u00e9", "e\u0301"]
    found = tpca.groups(
        [[names[node] for node in edge] for edge in edges], pair=[(" a", "e\u0301")]
    )
    assert set(found.names) == set(names[1:]) == set(found.tables["nodes"]["node"])
    group = dict(zip(found.names, found.labels, strict=True))
    assert {group[name] for name in odd} == {1 - group[0, "x"]}
    assert (found.pairs[0]["a"], found.pairs[0]["verdict"]) == (" a", "different")
    assert found.pairs[0]["together"]["high"] == found.pair(" a", "e\u0301").high
    assert found.pair((1, 2), "").verdict == "same"


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (["a b c", "b c d"], "edge 0 is 'a b c'"),
        ([[1, 2], 3], "edge 1 is 3"),
        ([[1, 2], [1, float("nan")]], "edge 1 has the member nan"),
        ([[1, 2], [pd.NA, 1]], "edge 1 has the member <NA>"),
        (np.ma.masked_equal([[1, 2, 3], [2, 3, 0]], 0), r"\[1, 2\] is masked"),
        ([[[1], 2]], "hashable"),
        (np.eye(4), "matrix of counts"),
        (pd.DataFrame({"a": [1], "b": [2]}), "Pass `format`"),
        (scipy.sparse.csr_array([[1, 0.5]]), r"index \[0, 1\] is 0.5"),
        ([], "no edge joins"),
        (3, "3 is no list of edges"),
    ],
)
def test_what_is_no_hypergraph_is_refused(data: Any, message: str) -> None:
    with pytest.raises(ValueError, match=message):
        tpca.groups(data)


def test_a_data_frame_keeps_its_column_names(table: Any) -> None:
    frame = pd.DataFrame(table, columns=["a", "=b", "c"])
    Path("table.csv").write_text(frame.to_csv(index=False))
    found = tpca.moments(frame)
    agrees(found, "moments table.csv")
    assert list(found.tables["mixing"]["column"][:3]) == found.columns == ["a", "=b", "c"]
    agrees(tpca.moments(frame.astype("Float64")), "moments table.csv")
    with pytest.raises(ValueError, match="the columns of the fit are"):
        found.transform(frame[["c", "a", "=b"]])
    with pytest.raises(ValueError, match=r"column 'site' at index \[0\] is '7'"):
        tpca.moments(frame.assign(site="7"))
    with pytest.raises(ValueError, match=r"column 'a' at index \[5\] is <NA>"):
        tpca.moments(frame.astype("Float64").mask(frame == frame.iloc[5, 0]))


def test_a_table_may_have_any_type_and_strides(table: Any) -> None:
    whole = (100 * table).round()
    expected = tpca.moments(whole, replicates=0).components
    reversed_twice = whole[::-1].copy()[::-1]
    for data in (whole.astype("f4"), whole.astype(">i4"), reversed_twice, in_a_record(whole)):
        assert tpca.moments(data, replicates=0).components == expected
