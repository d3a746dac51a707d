"""Sparse Bayesian additive regression for chemical mixtures, and penalized splines."""

import importlib
from types import ModuleType

from sparseadd import cohort, datasets, scenarios, simulate, study
from sparseadd.columns.checks import ExtrapolationWarning
from sparseadd.files.reading import read_table
from sparseadd.model.additive import SparseAdditive
from sparseadd.model.survey import Survey
from sparseadd.penalized.growth.comparison import GrowthComparison, compare_growth
from sparseadd.penalized.growth.fit import GrowthFit
from sparseadd.penalized.growth.model import SelfModeling
from sparseadd.penalized.growth.simulation import NestlingStudy, simulate_nestlings
from sparseadd.penalized.growth.summary import GrowthBootstrap, GrowthWarning
from sparseadd.penalized.splines.spline import PenalizedSpline, SplineFit
from sparseadd.penalized.splines.varying import VaryingCoefficient, VaryingCoefficientFit
from sparseadd.results.diagnostics import ConvergenceWarning
from sparseadd.results.fit import SparseAdditiveFit
from sparseadd.storage.saving import load
from sparseadd.terms.priors import Prior

__all__ = [
    "ConvergenceWarning",
    "ExtrapolationWarning",
    "GrowthBootstrap",
    "GrowthComparison",
    "GrowthFit",
    "GrowthWarning",
    "NestlingStudy",
    "PenalizedSpline",
    "Prior",
    "SelfModeling",
    "SparseAdditive",
    "SparseAdditiveFit",
    "SplineFit",
    "Survey",
    "VaryingCoefficient",
    "VaryingCoefficientFit",
    "cohort",
    "compare_growth",
    "datasets",
    "load",
    "read_table",
    "scenarios",
    "simulate",
    "simulate_nestlings",
    "study",
]


def __getattr__(name: str) -> ModuleType:
    # matplotlib and seaborn are slow to import, so `sa.plots` loads on first use.
    if name in ("plots", "style"):
        return importlib.import_module(f"sparseadd.{name}")
    raise AttributeError(f"module 'sparseadd' has no attribute {name!r}")
