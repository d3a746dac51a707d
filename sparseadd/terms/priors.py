"""The two priors, and their settings."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from sparseadd.sampling.arrays import Hyperpriors
from sparseadd.storage.records import stored_as
from sparseadd.support.arguments import check_choice, check_count
from sparseadd.support.types import Floats
from sparseadd.terms import shapes

# The pools of terms. Each has a Dirichlet-Laplace prior of its own.
MAIN, INTERACTION, EXEMPT, MODIFICATION = range(4)
# A learned α is gamma with this shape, and a mean of 3 / (terms + 4), with 0.3 in place of 3 for
# interactions and 1.5 for modifications. A vaguer prior lets α collapse where effects are weak,
# and their intervals miss.
_ALPHA_SHAPE, _ALPHA_TOTALS = 5.0, (3.0, 0.3, 1.5)
# A learned scale of ψ starts at 2, and is inverse gamma with shape 2 and scale 4.
_SCALE_PRIOR = (2.0, 2.0, 4.0)


@stored_as("prior")
@dataclass(frozen=True)
class Prior:
    """A multivariate Dirichlet-Laplace prior. `Prior()` is "smooth" and `Prior.paper()` "paper".

    Term j has coefficients N(0, σ²λ_j C), with λ_j ~ Exp(mean ψ_j) and ψ_j ~ Gamma(α, scale).

    Parameters
    ----------
    m, m_star
        A main effect has m − 1 free coefficients, and an interaction (m* − 1)².
    alpha
        The sparsity: smaller is sparser. None learns it, for main effects and interactions apart.
    scale
        The scale of ψ. None learns it.
    basis
        "paper" has constrained B-splines and C = I. "smooth" lets each term choose C among a
        straight line and curves of several lengths.
    noise
        The shape and scale of σ²'s inverse gamma prior, for the standardised outcome. Correlated
        residuals of several outcomes have half-t standard deviations instead.
    covariate_variance
        The prior variance of a standardised covariate's coefficient, in units of σ², about zero
        or, for several outcomes, about their common mean. None is flat for one Gaussian outcome
        and 100 for several (100 and 1 under the paper's prior), and 25 on the logit or log scale.
    floor
        The collapsed sampler holds a ψ as zero below this share of the least variance that the
        data can detect. Lower it only to study λ far below any effect.

    Examples
    --------
    >>> sa.Prior().alpha is None
    True
    >>> sa.Prior.paper(m=15, alpha=0.1).m
    15
    """

    m: int = 13
    m_star: int = 6
    alpha: float | None = None
    scale: float | None = None
    basis: str = "smooth"
    noise: tuple[float, float] = (0.01, 1e-12)
    covariate_variance: float | None = None
    floor: float = 1e-6

    def __post_init__(self) -> None:
        check_choice("basis", self.basis, ["smooth", "paper"])
        for option in ("m", "m_star"):
            check_count(option, getattr(self, option), 4 if self.basis == "paper" else 2)
        for option in ("alpha", "scale", "noise", "covariate_variance", "floor"):
            value = getattr(self, option)
            if value is not None and not (np.isfinite(value) & (np.array(value) > 0)).all():
                raise ValueError(f"The prior's {option} must be positive, not {value!r}.")
        if self.floor > 1e-3:
            raise ValueError(f"The prior's floor must be at most 0.001, not {self.floor!r}.")

    @classmethod
    def paper(cls, **changes: Any) -> Self:
        """The prior of Wei et al., with m = 10, m* = 5 and α = 0.5 unless changed.

        Examples
        --------
        >>> sa.Prior.paper().scale
        2.0
        """
        settings = {"m": 10, "m_star": 5, "alpha": 0.5, "scale": 2.0, "noise": (0.01, 0.01)}
        return cls(**{"basis": "paper", **settings, **changes})

    @property
    def transform(self) -> str:
        """The map to the unit interval that goes with this prior."""
        return "rank" if self.basis == "paper" else "robust"

    def marginal(self, x: Floats, m: int, dose: Floats | None = None) -> shapes.Basis:
        """The basis of size m for an exposure whose values `dose` map to x."""
        if self.basis == "paper":
            return shapes.paper_basis(x, m)
        return shapes.smooth_basis(x, m, dose)

    def free_columns(self, width: int, lines: int = 1) -> int:
        """An exempt term's unshrunk columns: its straight lines, or under the paper's prior all."""
        return width if self.basis == "paper" else lines

    @property
    def shape_count(self) -> int:
        return 1 if self.basis == "paper" else len(shapes.SHAPES)

    def free_variance(self, gaussian: bool, outcomes: int) -> float:
        """`covariate_variance`, or its default for this kind of outcome."""
        if self.covariate_variance is not None:
            return self.covariate_variance
        if not gaussian:
            return 25.0
        if self.basis == "paper":
            return 1.0 if outcomes > 1 else 100.0
        return 100.0 if outcomes > 1 else np.inf

    def hyperpriors(self, mains: int, interactions: int, modifications: int = 0) -> Hyperpriors:
        """The priors of each pool's α and scale, for these numbers of terms."""
        means = np.array(_ALPHA_TOTALS) / (np.array([mains, interactions, modifications]) + 4)
        alpha = [
            (mean, _ALPHA_SHAPE, _ALPHA_SHAPE / mean) if self.alpha is None else (self.alpha, 0, 0)
            for mean in means
        ]
        scale = _SCALE_PRIOR if self.scale is None else (self.scale, 0, 0)
        chances = [1.0] if self.basis == "paper" else [shape.probability for shape in shapes.SHAPES]
        pools = [*alpha[:2], (0.5, 0, 0), *alpha[2 : 2 + bool(modifications)]]
        scales = np.array([scale] * len(pools), float)
        return Hyperpriors(np.array(chances), np.array(pools, float), scales)
