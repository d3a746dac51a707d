"""The records of a sparse additive fit."""

RECORDS = {
    "factor": "name levels",
    "unit_map": "values positions",
    "prior": "m m_star alpha scale basis noise covariate_variance floor",
    "variable": "unit quantiles distinct splines center margin untied",
    "main_effect": "label names role start stop lines",
    "covariate_by_level": "label names role start stop lines codes centre scale",
    "interaction": "label names role start stop lines overlap",
    "additive_design": "numeric factors variables terms categories by withheld",
    "categories": "factor coding",
    "spread": "coefficients bounds",
    "errors": "spread shape",
    "unshrunk": "labels mains information degrees_of_freedom scores curved absent",
    "design_variance": "labels mains information degrees_of_freedom sandwich",
    "outcome": "names family center scale offset levels time entry strata",
    "random_intercepts": "groups draws",
    "additive_fit": (
        "posterior design outcome settings diagnostics variation clusters errors unshrunk "
        "design_variance extra_errors below_limit notes data weights intercepts"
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
