"""The records of a sparse additive fit."""

RECORDS = {
    "factor": "name levels",
    "unit_map": "values positions",
    "prior": "m m_star alpha scale basis noise covariate_variance floor",
    "variable": "unit quantiles distinct splines center margin",
    "main_effect": "label names role start stop",
    "interaction": "label names role start stop overlap",
    "additive_design": "numeric factors variables terms",
    "outcome": "names family center scale offset levels",
    "random_intercepts": "groups draws",
    "additive_fit": (
        "posterior design outcome settings diagnostics variation clusters data intercepts"
    ),
}

# Version 1 named each record after the class that wrote it.
NAMES_IN_VERSION_1 = {
    "Factor": "factor",
    "UnitMap": "unit_map",
    "Prior": "prior",
    "Variable": "variable",
    "AdditiveDesign": "additive_design",
    "Outcome": "outcome",
    "Intercepts": "random_intercepts",
    "SparseAdditiveFit": "additive_fit",
}
