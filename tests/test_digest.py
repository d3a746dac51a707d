import os
import subprocess
import sys
import threading

import pytest

from sparseadd.digest import digest

SOURCE = """
import functools
from dataclasses import dataclass
import numba
import numpy as np
import pandas as pd

LIMIT = 101
TABLE = pd.DataFrame({"a": [102.0], "b": ["t103"]})

@functools.cache
def cached():
    return 104

@numba.njit
def compiled():
    return 105

def recursive(k=106):
    return k and recursive(k - 1)

def closure(k):
    return lambda: k

CLOSED = closure(107)

@dataclass(frozen=True)
class Method:
    alpha: int = 108

    @property
    def size(self):
        return 109

    def __call__(self, name):
        parts = [f() for f in (cached, compiled, recursive, CLOSED)]
        return name in {"x", "y", "z110"}, [np.sin(LIMIT) for _ in TABLE], parts

method = functools.update_wrapper(functools.partial(Method(), name="n111"), closure)
"""


def digest_of(source, filename="cell-1"):
    namespace = {"__name__": "__main__"}
    exec(compile(source, filename, "exec"), namespace)
    return digest(namespace["method"])


@pytest.mark.parametrize(
    ("old", "new"), [*((str(k), "999") for k in range(101, 112)), ("np.sin", "np.cos")]
)
def test_any_change_that_a_method_can_reach_changes_its_digest(old, new):
    assert digest_of(SOURCE.replace(old, new)) != digest_of(SOURCE)


def test_comments_file_names_and_other_globals_do_not_matter():
    assert digest_of(f"# A comment\nOTHER = 1\n{SOURCE}", "cell-2") == digest_of(SOURCE)


def test_another_process_finds_the_same_digest():
    script = f"{SOURCE}\nfrom sparseadd.digest import digest\nprint(digest(method))"
    environment = os.environ | {"PYTHONHASHSEED": "1"}
    printed = subprocess.check_output([sys.executable, "-c", script], env=environment, text=True)
    assert printed.strip() == digest_of(SOURCE)


@pytest.mark.parametrize(
    "source", ["import own\nmethod = lambda: own.f()", "from own import f\nmethod = lambda: f()"]
)
def test_the_callers_own_modules_are_followed(source, monkeypatch):
    digests = set()
    for value in (1, 2, 1):
        module = type(sys)("own")
        exec(f"def f(): return {value}", vars(module))
        monkeypatch.setitem(sys.modules, "own", module)
        digests.add(digest_of(source))
    assert len(digests) == 2


def test_hidden_state_is_refused():
    lock = threading.Lock()
    with pytest.raises(ValueError, match="lock' object"):
        digest(lambda: lock)
