"""The small tables that ship with the package."""

from pathlib import Path

import pandas as pd

# An installed package holds the tables. In a clone they lie beside it.
_PACKAGE = Path(__file__).parent
FOLDER = _PACKAGE / "data" if (_PACKAGE / "data").is_dir() else _PACKAGE.parent / "data"


def load(name: str) -> pd.DataFrame:
    """Read a bundled table by its file name in `data/`, without the ending.

    Examples
    --------
    >>> sa.datasets.load("ethanol").shape
    (88, 3)
    """
    table = FOLDER / f"{name}.csv"
    if not table.is_file():
        known = sorted(f.name[:-4] for f in FOLDER.iterdir() if f.name.endswith(".csv"))
        raise ValueError(f"No bundled table is called {name!r}. Choose from {', '.join(known)}.")
    with table.open("rb") as stream:
        return pd.read_csv(stream)
