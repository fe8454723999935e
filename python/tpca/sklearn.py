"""`moments` and `groups` as transformers of scikit-learn, which this module needs.

A parameter is the keyword of that name, and None leaves it at the function's default.
"""

from numbers import Integral
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import (
    check_is_fitted,
    check_non_negative,
    check_random_state,
    validate_data,
)

from . import _arrays, _edges
from ._functions import groups, moments
from ._record import Floats

__all__ = ["Groups", "Moments"]


class _Estimator(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    def _options(self, *own: str) -> dict[str, Any]:
        """The parameters as keywords, but for the estimator's `own`."""
        options = {name: value for name, value in self.get_params().items() if name not in own}
        state = options.pop("random_state")
        is_seed = state is None or isinstance(state, Integral)
        return options | {"seed": state if is_seed else check_random_state(state).randint(2**31)}

    def _validated(self, X: Any, **rules: Any) -> Any:
        """scikit-learn's own check would drop a mask."""
        if np.ma.is_masked(X):
            _arrays.numbers(X, "X")
        return validate_data(self, X, **rules)


class Moments(_Estimator):
    """Independent components with confidence intervals, as many as stand above the noise.

    Attributes
    ----------
    result_ : tpca.MomentsResult
        All that `tpca.moments` gives.
    components_, mixing_, mean_ : arrays
        As those of `sklearn.decomposition.FastICA`.

    Examples
    --------
    >>> import numpy as np
    >>> from tpca.sklearn import Moments
    >>> X = np.random.default_rng(1).uniform(size=(2000, 3)) @ np.tri(3)
    >>> Moments().fit_transform(X).shape
    (2000, 3)
    """

    def __init__(
        self,
        rank: int | str | None = None,
        *,
        k: int | None = None,
        max_rank: int | None = None,
        level: float | None = None,
        replicates: int | None = None,
        block: int | None = None,
        threads: int | None = None,
        quiet: bool = False,
        random_state: Any = None,
    ) -> None:
        self.rank, self.k, self.max_rank, self.level = rank, k, max_rank, level
        self.replicates, self.block, self.threads = replicates, block, threads
        self.quiet, self.random_state = quiet, random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        """Finds the sources of X, which has a sample in each row."""
        cells = self._validated(X, dtype=[np.float64, np.float32], ensure_min_samples=2)
        self.result_ = moments(X if _arrays.column_names(X) else cells, **self._options())
        self.components_, self.mean_ = self.result_.unmixing, self.result_.mean
        self.mixing_ = self.result_.mixing.estimate
        self._n_features_out = len(self.components_)
        return self

    def transform(self, X: Any) -> Floats:
        """The sources in each row of X."""
        check_is_fitted(self)
        cells = self._validated(X, dtype=[np.float64, np.float32], reset=False)
        return self.result_.transform(cells)


class Groups(_Estimator):
    """Groups of nodes, or topics, and the chance that each edge or document belongs to each.

    With `input="counts"`, X is a dense or sparse matrix of edges × nodes, as `CountVectorizer`
    gives. With `input="edges"`, it is anything else that `tpca.groups` takes from memory.

    Attributes
    ----------
    result_ : tpca.GroupsResult
        All that `tpca.groups` gives.
    components_ : array
        Groups × nodes: the memberships.

    Examples
    --------
    >>> from itertools import combinations
    >>> from tpca.sklearn import Groups
    >>> edges = [*combinations("abcdefgh", 3), *combinations("stuvwxyz", 3)]
    >>> groups = Groups(input="edges").fit(edges)
    >>> sorted(groups.predict([["a", "b"], ["y", "z"], ["new"]]).tolist())
    [-1, 0, 1]
    """

    def __init__(
        self,
        rank: int | str | None = None,
        *,
        input: str = "counts",
        max_rank: int | None = None,
        level: float | None = None,
        replicates: int | None = None,
        threads: int | None = None,
        quiet: bool = False,
        random_state: Any = None,
    ) -> None:
        self.rank, self.input, self.max_rank, self.level = rank, input, max_rank, level
        self.replicates, self.threads = replicates, threads
        self.quiet, self.random_state = quiet, random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        """Finds the groups of X, which has an edge in each row."""
        self.result_ = groups(self._edges(X, reset=True), **self._options("input"))
        self.components_ = self.result_.memberships.T
        self._n_features_out = len(self.components_)
        return self

    def transform(self, X: Any) -> Floats:
        """Edges × groups: the chance of each group."""
        check_is_fitted(self)
        return self.result_.transform(self._edges(X, reset=False))

    def predict(self, X: Any) -> NDArray[np.int64]:
        """The likeliest group of each edge, or -1 if none of its members is known."""
        check_is_fitted(self)
        return self.result_.predict(self._edges(X, reset=False))

    def _edges(self, X: Any, reset: bool) -> _edges.Edges:
        if self.input == "edges":
            return _edges.read(X)
        if self.input != "counts":
            raise ValueError("`input`: give counts or edges")
        counts = self._validated(X, accept_sparse="csr", ensure_min_features=1 + reset, reset=reset)
        check_non_negative(counts, type(self).__name__)
        return _edges.of_counts(csr_array(counts))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        # Categorical is its word for whole numbers.
        tags.input_tags.sparse = tags.input_tags.positive_only = tags.input_tags.categorical = True
        return tags
