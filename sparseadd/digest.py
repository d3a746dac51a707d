"""Hashes that change with an object's settings or code, and are the same in every process.

An ordinary pickle knows a function by its name alone. A cloudpickle holds its code, but also a
notebook's temporary file names and random ids. The pickle here is only ever hashed, never loaded.
"""

import dis
import hashlib
import io
import pickle
import sys
from importlib.metadata import version
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import cloudpickle

_SOURCES = [path.read_bytes() for path in sorted(Path(__file__).parent.rglob("*.py"))]
# Read on import, so that it describes the code that runs even if the files are edited later.
LIBRARY = hashlib.sha256(b"\0".join(_SOURCES)).hexdigest()


def digest(value: object) -> str:
    """Hash a value, with the code and globals of the caller's own functions, classes and modules.

    Installed packages are known by name and version.
    """
    versions = [version(name) for name in ("numba", "numpy", "pandas", "scipy")]
    try:
        return _hash((value, LIBRARY, versions))
    except (TypeError, pickle.PicklingError) as error:
        raise ValueError(
            f"The state of a scenario or method cannot be recorded: {error}. "
            "Create that object inside the function, or run the study without a store."
        ) from error


def _hash(value: object) -> str:
    stream = io.BytesIO()
    _Pickler(stream).dump(value)
    return hashlib.sha256(stream.getvalue()).hexdigest()


class _Pickler(cloudpickle.Pickler):
    def persistent_id(self, value: Any) -> Any:
        """Hide the order of a set, and whether two equal strings are one object."""
        if type(value) in (set, frozenset):
            return sorted(map(_hash, value))
        return ascii(value).encode() if type(value) is str else None

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, CodeType):
            parts: Any = value.co_code, value.co_consts, value.co_names, value.co_varnames
        elif isinstance(value, ModuleType):
            parts = _installed(value.__name__) or _members(value)
        elif isinstance(value, type) and not _installed(value.__module__):
            parts = value.__qualname__, value.__bases__, _members(value)
        elif isinstance(value, FunctionType):
            known = _installed(value.__globals__.get("__name__", ""))
            code = value.__qualname__ if known else _with_globals(value.__code__, value.__globals__)
            parts = known, code, value.__defaults__, value.__kwdefaults__, value.__closure__
        elif hasattr(value, "cache_info") or hasattr(value, "py_func"):
            parts = value.__wrapped__  # a cached or a numba function
        else:
            return super().reducer_override(value)
        return object, (), parts


def _installed(module: str) -> tuple[str, str] | None:
    """The name and version of a module that is not the caller's own code."""
    top = module.partition(".")[0]
    package = sys.modules.get(top)
    folders = set(Path(getattr(package, "__file__", None) or "").parts)
    packaged = top in sys.stdlib_module_names or folders & {"site-packages", "dist-packages"}
    if top == "sparseadd" or (packaged and top != "__main__"):
        return module, str(getattr(package, "__version__", ""))
    return None


def _members(owner: type | ModuleType) -> dict[str, Any]:
    """The attributes that the caller wrote, without Python's own bookkeeping."""
    return {
        name: member
        for name, member in vars(owner).items()
        if not name.startswith(("__", "_abc_"))
        or (isinstance(member, FunctionType) and not name.startswith("__annotate"))
    }


def _with_globals(code: CodeType, namespace: dict[str, Any]) -> list[Any]:
    names = [step.argval for step in dis.get_instructions(code) if step.opname == "LOAD_GLOBAL"]
    inner = [_with_globals(c, namespace) for c in code.co_consts if isinstance(c, CodeType)]
    return [code, [namespace.get(name) for name in names], inner]
