"""The records of a spline, varying-coefficient or growth fit."""

RECORDS = {
    "truncated_powers": "degree knots centre scale low high",
    "growth_variances": "roots smoothing noise memory",
    "growth_spline": "powers mixing",
    "growth_curve": "parameters spline floor unit origin reference",
    "growth_term": "name coding centre widths",
    "growth_form": "curve terms",
    "growth_study": "curve terms y time subject cluster design serial roughness",
    "growth_estimate": "coefficients effects variances",
    "growth_uncertainty": "coefficients shared own shrinkage",
    "growth_rows": "study estimate table",
    "growth_fit": (
        "form names identifiers coefficients theta uncertainty estimates freedom converged notes "
        "rows"
    ),
    "spline_design": "modifier basis numbers factors terms centres scales ranges withheld",
    "spline_fit": (
        "outcome design n dropped note ratios coefficients spread term_edf rss rows withheld_edf "
        "knot_ratios"
    ),
    "varying_coefficient_fit": (
        "outcome design n dropped note ratios coefficients spread term_edf rss rows withheld_edf"
    ),
}

# Version 1 named each record after the class that wrote it.
NAMES_IN_VERSION_1 = {
    "TruncatedPowers": "truncated_powers",
    "GrowthVariances": "growth_variances",
    "GrowthSpline": "growth_spline",
    "GrowthCurve": "growth_curve",
    "GrowthTerm": "growth_term",
    "GrowthForm": "growth_form",
    "GrowthStudy": "growth_study",
    "GrowthEstimate": "growth_estimate",
    "GrowthUncertainty": "growth_uncertainty",
    "GrowthRows": "growth_rows",
    "GrowthFit": "growth_fit",
    "Design": "spline_design",
    "SplineFit": "spline_fit",
    "VaryingCoefficientFit": "varying_coefficient_fit",
}
