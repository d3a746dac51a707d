"""A fit as a JSON layout, packed arrays and netCDF groups, and back.

A fit's Datasets are ordinary netCDF groups, for ArviZ and xarray. The group `sparseadd` holds the
rest: `layout`, a JSON description of the fit, and `arrays`, the bytes of its arrays end to end.
One variable for them all keeps a fit with thousands of small arrays quick to save and load.
"""

import dataclasses
import io
import json
import re
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from sparseadd.storage import migrations
from sparseadd.storage.records import BINDINGS, binding_of
from sparseadd.storage.schema import FORMAT_VERSION

VERSION_ATTRIBUTE = "sparseadd_format"
_GROUP = "sparseadd"


class Writer:
    """Describes each value as itself, where JSON has its type, or as [kind, parts...]."""

    def __init__(self, rows: bool) -> None:
        self.rows = rows
        self.packed = bytearray()
        self.groups: dict[str, xr.Dataset] = {}

    def content(self, fit: object) -> memoryview:
        """The file's bytes, made in memory because HDF5 crashes Python when a disk is full."""
        import h5netcdf

        layout = json.dumps(self.record(fit, top=True), separators=(",", ":")).encode()
        stream = io.BytesIO()
        with h5netcdf.File(stream, "w") as file:
            file.attrs[VERSION_ATTRIBUTE] = FORMAT_VERSION
            group = file.create_group(_GROUP)
            # netCDF takes a length of zero to mean unlimited.
            for name, content in [("layout", layout), ("arrays", self.packed or b"\0")]:
                group.dimensions[f"{name}_byte"] = len(content)
                values = np.frombuffer(content, np.uint8)
                group.create_variable(name, (f"{name}_byte",), data=values, fletcher32=True)
            for name, dataset in self.groups.items():
                store = xr.backends.H5NetCDFStore(file.create_group(name), mode="w")
                dataset.dump_to_store(store, encoding=_compression(dataset))
        return stream.getbuffer()

    def record(self, value: Any, *, top: bool = False) -> list[Any]:
        binding = binding_of(value)
        withheld = [f.name for f in dataclasses.fields(value) if f.metadata.get("private")]
        fields = {
            field: self.encode(getattr(value, attribute), field if top else None)
            for field, attribute in binding.attributes.items()
            if self.rows or attribute not in withheld
        }
        return ["record", binding.record, fields]

    def encode(self, value: Any, group: str | None = None) -> Any:
        if value is None or type(value) in (bool, int, float, str):
            return value
        if value is pd.NA:
            return ["missing"]
        if type(value) in (tuple, list):
            return [type(value).__name__, [self.encode(item) for item in value]]
        if type(value) is dict:
            return ["dict", self.encode(list(value)), self.encode(list(value.values()))]
        if isinstance(value, np.generic):
            return ["scalar", self.encode(np.asarray(value))]
        if isinstance(value, np.ndarray):
            return self.array(value)
        if dataclasses.is_dataclass(value):
            return self.record(value)
        if isinstance(value, pd.DataFrame | pd.Index | pd.api.extensions.ExtensionArray):
            kind, *parts = _pandas_parts(value)
            return [kind, *map(self.encode, parts)]
        return self.dataset(value, group) if isinstance(value, xr.Dataset) else self.record(value)

    def array(self, values: np.ndarray) -> list[Any]:
        if values.dtype == object:
            return ["objects", self.encode(list(values.flat)), self.encode(values.shape)]
        if values.dtype.kind not in "biufcmMSU":
            raise TypeError(f"A saved fit cannot hold an array of {values.dtype}.")
        # The memory order decides how sums round, and so whether predictions are identical.
        order: Any = "F" if np.isfortran(values) else "C"
        start = len(self.packed)
        self.packed += values.tobytes(order)
        return ["array", values.dtype.str, values.shape, order, start]

    def dataset(self, dataset: xr.Dataset, group: str | None) -> list[Any]:
        # Other programs get the names and labels as netCDF allows them; the layout has them exact.
        names = _netcdf_names([*dataset.dims, *dataset.variables])
        shown, described = {}, []
        for name, variable in dataset.variables.items():
            values = variable.to_numpy()
            if group and values.dtype.kind in "biuf" and values.size:
                stored = ["variable", group, names[name], values.dtype.str]
            else:
                stored = self.array(values)
                if values.dtype.kind in "OU":
                    labels = [str(label).replace("\0", " ") for label in values.flat]
                    values = np.array(labels, dtype=str).reshape(values.shape)
            shown[names[name]] = ([names[dim] for dim in variable.dims], values)
            parts = (name, variable.dims, dict(variable.attrs))
            described.append([*map(self.encode, parts), stored])
        if group:
            self.groups[group] = xr.Dataset(shown).set_coords([names[k] for k in dataset.coords])
        return ["dataset", described, *map(self.encode, (list(dataset.coords), dataset.attrs))]


def _compression(dataset: xr.Dataset) -> dict[Any, Any]:
    # A sparse fit's draws are mostly zeros, which even the quickest compression removes.
    packing = {"zlib": True, "complevel": 1, "shuffle": False, "fletcher32": True}
    numbers = [k for k, v in dataset.items() if v.dtype.kind == "f" and v.ndim and v.size]
    return dict.fromkeys(numbers, packing)


def _netcdf_names(names: list[Any]) -> dict[Any, str]:
    allowed: dict[Any, str] = {}
    for name in dict.fromkeys(names):
        spelling = re.sub(r"\W", "_", str(name)) or "_"
        while spelling != name and (spelling in names or spelling in allowed.values()):
            spelling += "_"
        allowed[name] = spelling
    return allowed


def _pandas_parts(value: Any) -> tuple[Any, ...]:
    """The kind of a pandas object, and the arguments from which `_BUILDERS` makes it again."""
    if isinstance(value, pd.DataFrame):
        columns = [column.array for _, column in value.items()]
        return "frame", columns, value.index, value.columns, value.attrs
    if isinstance(value, pd.RangeIndex):
        return "range", value.start, value.stop, value.step, value.name
    if isinstance(value, pd.MultiIndex):
        return "multiindex", list(value.levels), list(value.codes), list(value.names)
    if isinstance(value, pd.Index):
        return "index", value.array, value.name
    if isinstance(value, pd.Categorical):
        return "categorical", value.codes, value.categories, value.ordered
    if isinstance(value, pd.arrays.IntervalArray):
        return "intervals", value.left, value.right, value.closed
    if type(value) is pd.arrays.NumpyExtensionArray or isinstance(value.dtype, np.dtype):
        return "plain", np.asarray(value)
    if value.dtype.kind == "M":
        return "extension", np.asarray(value.astype(str), dtype=object), str(value.dtype)
    return "extension", np.asarray(value.astype(object)), str(value.dtype)


def _frame(columns: list[Any], index: pd.Index, names: pd.Index, attrs: Any) -> pd.DataFrame:
    series = {k: pd.Series(column, dtype=column.dtype) for k, column in enumerate(columns)}
    frame = pd.DataFrame(series, index=range(len(index))).set_axis(index).set_axis(names, axis=1)
    frame.attrs = attrs
    return frame


_BUILDERS: dict[str, Any] = {
    "missing": lambda: pd.NA,
    "dict": lambda keys, values: dict(zip(keys, values, strict=True)),
    "scalar": lambda values: values[()],
    "objects": lambda items, shape: np.fromiter(items, object).reshape(shape),
    "frame": _frame,
    "range": lambda start, stop, step, name: pd.RangeIndex(start, stop, step, name=name),
    "multiindex": lambda levels, codes, names: pd.MultiIndex(levels, codes, names=names),
    "index": lambda values, name: pd.Index(values, values.dtype, name=name, tupleize_cols=False),
    "categorical": pd.Categorical.from_codes,
    "intervals": pd.arrays.IntervalArray.from_arrays,
    "plain": lambda values: values,
    "extension": pd.array,
}


class Reader:
    """Undoes `Writer`. A file can call on `_BUILDERS` and the schema's records, nothing else."""

    def __init__(self, file: Any, version: int) -> None:
        self.file = file
        self.version = version
        self.packed = file[_GROUP]["arrays"][...]

    def read(self) -> Any:
        return self.decode(json.loads(self.file[_GROUP]["layout"][...].tobytes()))

    def decode(self, node: Any) -> Any:
        match node:
            case ["tuple" | "list" as kind, items]:
                return (tuple if kind == "tuple" else list)(map(self.decode, items))
            case ["array", dtype, shape, order, start]:
                flat = np.frombuffer(self.packed, dtype, np.prod(shape, dtype=int), start)
                return flat.reshape(shape, order=order).copy(order)
            case ["variable", group, name, dtype]:
                return np.asarray(self.file[group][name][...], dtype)
            case ["record", name, fields]:
                name, fields = migrations.upgraded((name, fields), self.version)
                _, cls, attributes = BINDINGS[name]
                return cls(**{attributes[key]: self.decode(item) for key, item in fields.items()})
            case ["dataset", described, coords, attrs]:
                parts = [map(self.decode, variable) for variable in described]
                variables = {name: (dims, values, notes) for name, dims, notes, values in parts}
                dataset = xr.Dataset(variables, attrs=self.decode(attrs))
                return dataset.set_coords(self.decode(coords))
            case [kind, *parts]:
                return _BUILDERS[kind](*map(self.decode, parts))
        return node
