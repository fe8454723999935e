"""What a result gives in a notebook, after the fit, and after a pickle."""

import copy
import pickle
import re
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pytest
from conftest import command, unnumbered

import tpca


def pickled(result: Any) -> Any:
    return pickle.loads(pickle.dumps(result))


both = pytest.mark.parametrize("kept", [lambda result: result, pickled], ids=["live", "pickled"])


@both
def test_questions_after_a_fit_get_the_answers_of_the_keywords(tensor: Any, kept: Any) -> None:
    a = np.arange(32).reshape(2, 16)
    asked = tpca.fit(tensor, contrast=(3, 5), functionals=a, level=0.8).tables
    fit = kept(tpca.fit(tensor, level=0.8))
    for part, values in fit.contrast(3, 5)._asdict().items():
        assert values.shape == (2,)
        assert np.array_equal(values, asked["contrasts"][part])
    for part, values in fit.functional(a)._asdict().items():
        assert np.array_equal(values, asked["functionals"][part].reshape(2, 2))
    assert np.array_equal(fit.functional(a[1]).low, fit.functional(a).low[:, 1])
    for wrong in [(3, 3), (0, 16), (-1, 0)]:
        with pytest.raises(ValueError, match="`contrast`"):
            fit.contrast(*wrong)


@both
def test_questions_after_groups_get_the_answers_of_the_keywords(edges: Any, kept: Any) -> None:
    for data in (edges, "edges.txt"):
        found = kept(tpca.groups(data, pair=[(2, 20)]))
        asked = found.pairs[0]
        assert found.pair(2, 20)._asdict() == asked["together"] | {"verdict": asked["verdict"]}
        assert np.array_equal(found.predict(edges), found.tables["edges"]["group"])
        assert np.array_equal(found.transform(edges).argmax(axis=1), found.predict(edges))
        assert found.predict([[], ["new"], ["new", 1]]).tolist() == [-1, -1, found.labels[0]]
        assert found.transform([["new"]])[0] == pytest.approx(found.shares.estimate)
        with pytest.raises(ValueError, match="no node is named 99"):
            found.pair(1, 99)


@both
def test_the_arrays_of_moments_fit_together(table: Any, kept: Any) -> None:
    found = kept(tpca.moments(table))
    assert found.mixing.low.shape == (3, 2)
    np.testing.assert_allclose(found.sources, (table - found.mean) @ found.unmixing.T, atol=1e-12)
    np.testing.assert_allclose(found.unmixing @ found.mixing.estimate, np.eye(2), atol=0.1)
    assert np.array_equal(found.transform(table[:7]), found.sources[:7])


def test_the_arrays_of_a_fit_are_those_of_its_json(tensor: Any) -> None:
    fit = tpca.fit(tensor, rank=3)
    found = fit.to_dict()
    assert fit.vectors.tolist() == [spike["vector"] for spike in found["components"]]
    assert fit.candidates.tolist() == [term["vector"] for term in found["candidates"]] != []
    assert fit.coordinates.high.tolist() == [c["coordinates"]["high"] for c in found["components"]]
    assert {"vectors", "noise", "contrast"} <= set(dir(fit))
    assert not hasattr(fit, "vector")


def test_a_result_may_be_empty() -> None:
    fit = tpca.simulate(n=10, beta=0)
    assert fit.vectors.shape == fit.coordinates.low.shape == (0, 10)
    assert fit.beta.se.shape == fit.contrast(0, 1).p_value.shape == (0,)
    assert fit.functional(np.eye(10)).estimate.shape == (0, 10)
    noise = np.random.default_rng(1).normal(size=(500, 3))
    found = tpca.moments(noise)
    assert found.sources.shape == found.transform(noise).shape == (500, 0)
    assert found.mixing.estimate.shape == (3, 0)
    assert "<img" in pickled(fit)._repr_html_() and "<img" in found._repr_html_()


def test_tables_are_what_pandas_reads_from_the_files() -> None:
    study = tpca.study(n=[50, 10**12], init=["random", "trace"], trials=9, keep_trials=True)
    command("study --n 50,1e12 --init random,trace --trials 9 --keep-trials --out out")
    assert list(study.tables) == ["summary", "trials"]
    for name, table in study.tables.items():
        read = pd.read_csv(f"out/{name}.csv")
        pd.testing.assert_frame_equal(pd.DataFrame(table), read, check_exact=True)


def test_a_pickle_keeps_all_but_the_png_files(tensor: Any) -> None:
    fit = tpca.fit(tensor)
    twin = copy.deepcopy(pickled(fit))
    assert type(twin) is tpca.FitResult
    assert (twin.to_dict(), repr(twin)) == (fit.to_dict(), repr(fit))
    assert unnumbered(twin.figures["strengths"]) == unnumbered(fit.figures["strengths"])
    fit.save("live")
    twin.save("twin")
    saved = {file.name for file in Path("live").iterdir() if file.suffix != ".png"}
    assert {file.name for file in Path("twin").iterdir()} == saved


def test_save_replaces_nothing_that_is_the_users(tensor: Any, folder: Path) -> None:
    Path("strengths.csv").write_text("mine")
    with pytest.raises(ValueError, match="strengths.csv, which is not one of ours"):
        tpca.fit(tensor).save(folder)
    tpca.fit(tensor).save("out")
    with pytest.raises(ValueError, match="vectors.npy, which this command reads"):
        pickled(tpca.fit(tensor, functionals="out/vectors.npy")).save("out")
    study = tpca.study(trials=5)
    with pytest.raises(ValueError, match="add `overwrite`"):
        study.save("out")
    study.save("out", overwrite=True)
    assert not Path("out/vectors.npy").exists()


def test_names_stay_text_in_a_notebook(edges: Any) -> None:
    page = tpca.groups([[f"<script>{node}" for node in edge] for edge in edges])._repr_html_()
    assert "&lt;script&gt;1" in page
    assert not re.search("<script|<svg", page)


def test_a_caution_is_a_warning_at_the_line_of_the_call(edges: Any, table: Any) -> None:
    with pytest.warns(tpca.Caution, match="Leave out `paper` and `interval`") as caught:
        tpca.simulate(n=12, beta=20, noise="symmetric", paper=True)
    assert caught[0].filename == __file__
    with (
        pytest.warns(tpca.Caution, match="too few edges of three or more"),
        pytest.warns(tpca.Caution, match="`rank` asks for more groups"),
    ):
        tpca.groups(edges, rank=3, replicates=0)
    with pytest.warns(tpca.Caution, match="only 2 passed the test"):
        tpca.moments(table, rank=3)
