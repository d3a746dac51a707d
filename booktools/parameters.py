"""A chapter's parameters: their names and types, and the check of a reader's values."""

import ast
import functools
import operator
from types import GenericAlias, NoneType, UnionType
from typing import Any, get_args, get_origin

import yaml
from nbformat import NotebookNode

_WORDS = {
    bool: "true or false",
    int: "a whole number",
    float: "a number",
    str: "text",
    list: "a list",
    dict: "a mapping",
    NoneType: "None",
}


def declared(notebook: NotebookNode) -> dict[str, Any]:
    """The type of each parameter, from its type comment or annotation, or else its default."""
    cell = next(c for c in notebook.cells if "parameters" in c.metadata.get("tags", []))
    namespace: dict[str, Any] = {}
    exec(cell.source, namespace)
    kinds = {}
    for line in ast.parse(cell.source, type_comments=True).body:
        if isinstance(line, ast.AnnAssign):
            kinds[ast.unparse(line.target)] = eval(ast.unparse(line.annotation), namespace)
        elif isinstance(line, ast.Assign):
            name = ast.unparse(line.targets[0])
            stated = line.type_comment
            kinds[name] = eval(stated, namespace) if stated else _type_of(namespace[name])
    return kinds


def parse(text: str) -> Any:
    """A value from the command line, written as in Python or as in YAML."""
    try:
        # Python comes first, because YAML takes 1e-3 and None for text.
        return ast.literal_eval(text)
    except (ValueError, SyntaxError):
        try:
            return yaml.safe_load(text)
        except yaml.YAMLError:
            return text


def check(kinds: dict[str, Any], values: dict[str, Any], types: bool = True) -> None:
    for name, value in values.items():
        if name not in kinds:
            raise ValueError(f"The chapter has no parameter {name!r}. It has {', '.join(kinds)}.")
        if types and not _fits(value, kinds[name]):
            raise ValueError(f"{name} must be {_in_words(kinds[name])}, not {value!r}.")


def _type_of(default: Any) -> Any:
    if not isinstance(default, list | tuple):
        return type(default)
    items = [_type_of(item) for item in default]
    return GenericAlias(list, functools.reduce(operator.or_, items)) if items else list


def _fits(value: Any, kind: Any) -> bool:
    if isinstance(kind, UnionType):
        return any(_fits(value, option) for option in get_args(kind))
    if get_origin(kind) is list:
        return type(value) is list and all(_fits(item, *get_args(kind)) for item in value)
    return type(value) is (get_origin(kind) or kind) or (kind is float and type(value) is int)


def _in_words(kind: Any) -> str:
    if isinstance(kind, UnionType):
        return " or ".join(map(_in_words, get_args(kind)))
    if get_origin(kind) is list:
        return f"a list in square brackets, with each item {_in_words(*get_args(kind))}"
    return _WORDS[get_origin(kind) or kind]
