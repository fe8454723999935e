"""Tensor PCA by power iteration, with confidence intervals.

There is a function for each command of `tpca`, and its keywords are that command's flags.

    fit        the spikes of a tensor
    groups     overlapping groups in a hypergraph, or topics in documents
    moments    the independent components of a table
    eig        the eigenpairs that the bare iteration reaches
    simulate   plants spikes in noise, and fits them
    generate   the tensor that `simulate` would fit
    study      trials over a grid
    threshold  the strength at which half the trials recover the spike

`tpca.sklearn` has `groups` and `moments` as estimators of scikit-learn.
"""

from _tpca.native import VERSION as _VERSION

from ._functions import eig, fit, generate, groups, moments, simulate, study, threshold
from ._keywords import Caution
from ._record import Interval, Result
from ._results import (
    Contrast,
    EigResult,
    FitResult,
    GenerateResult,
    GroupsResult,
    MomentsResult,
    Pair,
    SimulateResult,
    StudyResult,
    ThresholdResult,
)

__version__ = _VERSION
__all__ = [
    "Caution",
    "Contrast",
    "EigResult",
    "FitResult",
    "GenerateResult",
    "GroupsResult",
    "Interval",
    "MomentsResult",
    "Pair",
    "Result",
    "SimulateResult",
    "StudyResult",
    "ThresholdResult",
    "eig",
    "fit",
    "generate",
    "groups",
    "moments",
    "simulate",
    "study",
    "threshold",
]

# Tracebacks, help and pickles then name each by its public place.
for _name in __all__:
    globals()[_name].__module__ = __name__
