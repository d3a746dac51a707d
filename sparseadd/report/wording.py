"""Numbers and lists in words."""

import math
from collections.abc import Iterable


def number(value: float) -> str:
    """Three significant digits, or all those of a whole number."""
    whole = 100 <= abs(value) < 1e12
    return (f"{value:,.0f}" if whole else f"{value:z.3g}").replace("-", "−")


def decimals(lower: float, upper: float, ratio: bool = False) -> int:
    """As many as an interval's width deserves."""
    width = min(upper - lower, lower) if ratio else upper - lower
    return 1 - math.floor(math.log10(width / 2)) if 0 < width < math.inf else 2


def estimate(
    mean: float, lower: float, upper: float, ratio: bool = False, places: int | None = None
) -> str:
    """An estimate and its interval."""
    places = decimals(lower, upper, ratio) if places is None else places
    return "{} ({} to {})".format(*(fixed(value, places) for value in (mean, lower, upper)))


def fixed(value: float, places: int) -> str:
    form = f"z,.{max(places, 0)}f" if -9 < places < 7 else "z.3g"
    return f"{value:{form}}".replace("-", "−")


def joined(names: Iterable[str], most: int = 30) -> str:
    """A list in words."""
    names = list(names)
    if len(names) > most:
        names[most - 1 :] = [f"{len(names) - most + 1:,} others"]
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def some_of(count: int, total: int) -> str:
    return "the exposures" if count == total else f"the {count} leading exposures of {total:,}"


def percent(share: float) -> str:
    return f"{100 * share:.1f}"


def sentence(text: str) -> str:
    """With a capital first letter, for words that are our own and not the user's."""
    return text[:1].upper() + text[1:]
