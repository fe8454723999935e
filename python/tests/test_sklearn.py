"""The estimators, under scikit-learn's own checks and in its pipelines."""

from typing import Any

import numpy as np
import pandas as pd
import pytest
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import tpca
from tpca.sklearn import Groups, Moments


def failures(estimator: Any) -> dict[str, str]:
    checks = check_estimator(estimator, on_fail=None)
    assert len(checks) > 40
    errors = {
        check["check_name"]: check["exception"] for check in checks if check["status"] == "failed"
    }
    return {name: f"{error} {error.__cause__}" for name, error in errors.items()}


@pytest.mark.filterwarnings("ignore")
def test_groups_passes_the_estimator_checks() -> None:
    assert failures(Groups(replicates=0)) == {}


@pytest.mark.filterwarnings("ignore")
def test_moments_passes_the_estimator_checks() -> None:
    assert failures(Moments(1, replicates=0)) == {}


def test_moments_in_a_pipeline_keeps_data_frames(table: Any) -> None:
    frame = pd.DataFrame(table, columns=["a", "b", "c"])
    pipeline = make_pipeline(StandardScaler(), Moments(random_state=3))
    sources = pipeline.set_output(transform="pandas").fit_transform(frame)
    assert list(sources) == ["moments0", "moments1"]
    assert pipeline[-1].result_.columns == ["a", "b", "c"]
    np.testing.assert_allclose(abs(sources), abs(tpca.moments(table, seed=3).sources), atol=1e-3)


def test_groups_in_a_pipeline_classifies_documents(edges: list[list[int]]) -> None:
    documents = [" ".join(f"word{node}" for node in edge) for edge in edges]
    topics = [edge[0] > 12 for edge in edges]
    pipeline = make_pipeline(CountVectorizer(), Groups(), LogisticRegression())
    pipeline.fit(documents, topics)
    assert pipeline.predict(["word2 word9 new", "word15 word22"]).tolist() == [False, True]
