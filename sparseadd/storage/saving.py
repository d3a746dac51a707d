"""Saving a fit as one netCDF file, and loading it."""

import os
import uuid
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, Self

from sparseadd.storage.layout import VERSION_ATTRIBUTE, Reader, Writer
from sparseadd.storage.schema import FORMAT_VERSION


class Saveable:
    """Gives a stored dataclass its `save` method."""

    def save(self, path: str | os.PathLike[str], *, rows: bool = False) -> None:
        """Write the fit as one netCDF file, which `sa.load` restores.

        ArviZ opens the draws of a sparse additive fit. A spline or growth fit has none.

        By default the file has no participant's row, identifier or residual. Nor has it the label
        or effect of a category of under five rows. A loaded additive fit predicts such a category
        as the reference category, with a warning. The file does have the range and coarse
        quantiles of each variable with a curve. A sparse additive fit blurs an end or quantile
        that only one row has, except under `transform="minmax"` and in a variable of up to five
        values. A growth fit is about its subjects, and always has their identifiers and parameters.

        Parameters
        ----------
        path
            The file to write. An earlier file stays whole until the new one is complete. A full
            disk raises an OSError, after which the fit can still be saved elsewhere.
        rows
            Also store what the fit knows about each participant, such as rows and residuals,
            and every category. The file is then as confidential as the data.

        Examples
        --------
        >>> import os, tempfile
        >>> model = sa.PenalizedSpline(sa.datasets.load("ethanol"), outcome="NOx", x="E")
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     model.fit().save(f"{folder}/ethanol.nc")
        ...     os.listdir(folder)
        ['ethanol.nc']
        """
        target = Path(path).expanduser().resolve()
        if target.is_dir() or not target.parent.is_dir():
            raise ValueError(f"Cannot save to {str(path)!r}. Name a file in a folder that exists.")
        stored = self if rows else self._shareable()
        # h5py's finalisers would swallow a Ctrl-C, which Python delivers to the main thread only.
        with ThreadPoolExecutor(1) as thread:
            content = thread.submit(Writer(rows).content, stored).result()
        draft = target.with_name(f".{uuid.uuid4().hex}.part")
        try:
            with draft.open("wb") as stream:
                stream.write(content)
                stream.flush()
                os.fsync(stream.fileno())
            if target.exists():
                draft.chmod(target.stat().st_mode)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)

    def _shareable(self) -> Self:
        """The fit as it is saved by default. A class overrides this to withhold rare categories."""
        return self


def load(path: str | os.PathLike[str]) -> Any:
    """Restore a fit that `fit.save` wrote. The file holds data only, never code.

    Parameters
    ----------
    path
        The saved file. One that is damaged, foreign or of a newer format raises a ValueError.

    Examples
    --------
    >>> import tempfile
    >>> fit = sa.PenalizedSpline(sa.datasets.load("ethanol"), outcome="NOx", x="E").fit()
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     fit.save(f"{folder}/fit.nc")
    ...     restored = sa.load(f"{folder}/fit.nc")
    >>> type(restored) is type(fit)
    True
    """
    import h5netcdf

    with Path(path).expanduser().open("rb") as stream:
        try:
            with h5netcdf.File(stream, "r") as file:
                version = int(file.attrs[VERSION_ATTRIBUTE])
                if version <= FORMAT_VERSION:
                    return Reader(file, version).read()
        except (OSError, LookupError, TypeError, ValueError, RuntimeError) as error:
            raise ValueError(
                f"{str(path)!r} is not a fit saved by sparseadd, or is cut short or damaged."
            ) from error
    raise ValueError(
        f"{str(path)!r} has format {version}, from a newer sparseadd. This one reads up to format "
        f"{FORMAT_VERSION}. Upgrade sparseadd to open it."
    )
