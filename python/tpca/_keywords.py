"""Keywords as a command line. Their names, kinds and help are those of the native flags."""

import inspect
import os
import sys
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache
from typing import Any, TypeVar

import numpy as np

from _tpca import native

from ._arrays import PATHS, Path, numbers

Function = TypeVar("Function", bound=Callable[..., Any])

# Stands on the command line for what is in memory.
IN_MEMORY = "<data>"


class Caution(UserWarning):
    """A reason not to take a result at its word. The result's report has it too."""


@cache
def _flags(command: str) -> dict[str, tuple[str, str]]:
    """The kind and the help of each keyword."""
    return {name: (kind, text) for name, kind, text in native.keywords(command)}


def with_keywords(function: Function) -> Function:
    """Shows the flags of the command of that name in a function's help and signature."""
    flags, signature = _flags(function.__name__), inspect.signature(function)
    if function.__doc__:
        entries = "".join(f"{name}\n    {text}\n" for name, (_, text) in flags.items())
        section = f"Other Parameters\n----------------\n{entries}\n"
        text = inspect.cleandoc(function.__doc__)
        function.__doc__ = text.replace("Examples\n", f"{section}Examples\n", 1)
    own = [part for part in signature.parameters.values() if part.kind != part.VAR_KEYWORD]
    added = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None)
        for name in flags
        if name not in signature.parameters
    ]
    vars(function)["__signature__"] = signature.replace(parameters=own + added)
    return function


def run(
    command: str,
    options: Mapping[str, Any],
    path: Path | None = None,
    data: object = None,
    pairs: Sequence[Sequence[str]] = (),
) -> native.Record:
    """Runs a command on the file at `path`, or on `data`, and warns of its cautions."""
    arguments, vectors, flags = [command], {}, _flags(command)
    if data is not None:
        arguments.append(IN_MEMORY)
    elif path is not None:
        file = os.fsdecode(path)
        arguments.append(os.path.join(os.curdir, file) if file.startswith("-") else file)
    for name, value in options.items():
        if name not in flags:
            raise TypeError(_unknown(command, name))
        kind, flag = flags[name][0], "--" + name.replace("_", "-")
        if value is None:
            continue
        if kind == "switch":
            if value not in (True, False):
                raise ValueError(f"`{name}`: give True or False")
            arguments += [flag] if value else []
        elif kind == "repeated":
            arguments += [f"{flag}={_text(pair)}" for pair in as_pairs(value, name)]
        elif kind == "vectors" and not _is_text(value):
            vectors[f"<{name}>"] = as_rows(value, name)
            arguments.append(f"{flag}=<{name}>")
        else:
            arguments.append(f"{flag}={_text(value)}")
    if data is not None and (misplaced := {"array", "separator"} & _given(options)):
        raise ValueError(f"`{min(misplaced)}` is for a file, so leave it out for data in memory")
    record, cautions = native.run(command, arguments, data, vectors, pairs)
    for caution in cautions:
        warnings.warn(caution, Caution, stacklevel=_depth())
    return record


def _given(options: Mapping[str, Any]) -> set[str]:
    return {name for name, value in options.items() if value is not None}


def _depth() -> int:
    """The number of frames from the one that asks to the first outside this package."""
    depth, frame = 1, sys._getframe(1)
    while frame.f_back and frame.f_globals.get("__package__") == __package__:
        depth, frame = depth + 1, frame.f_back
    return depth


def _unknown(command: str, name: str) -> str:
    from difflib import get_close_matches

    hint = "".join(
        f". Did you mean {near!r}?" for near in get_close_matches(name, _flags(command), 1)
    )
    return f"{command}() got an unexpected keyword argument {name!r}{hint}"


def _is_text(value: Any) -> bool:
    """Whether it is a name or a path, or a list of such."""
    is_list = isinstance(value, list | tuple) and all(isinstance(part, PATHS) for part in value)
    return is_list or isinstance(value, PATHS)


def _text(value: Any) -> str:
    """A value as it would be typed. A float reads back as the same number."""
    if isinstance(value, PATHS):
        return os.fsdecode(value)
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Iterable):
        return ",".join(map(_text, value))
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**63:
        return str(int(value))
    return str(value)


def as_pairs(value: Any, name: str) -> list[list[Any]]:
    """A list of pairs. One pair of plain values may also stand alone."""
    is_list = _is_collection(value)
    pairs = list(value) if is_list else [value]
    if is_list and pairs and not any(map(_is_collection, pairs)):
        pairs = [pairs]
    pairs = [list(pair) if _is_collection(pair) else [pair] for pair in pairs]
    if any(len(pair) != 2 for pair in pairs):
        raise ValueError(f"`{name}`: give a list of pairs, as in [(3, 17)]")
    return pairs


def _is_collection(value: Any) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str | bytes)


def as_rows(value: Any, name: str) -> list[list[float]]:
    """One vector, or one in each row."""
    array = numbers(value, f"`{name}`")
    if array.ndim not in (1, 2):
        raise ValueError(f"`{name}`: give one vector, or a matrix with one in each row")
    rows: list[list[float]] = np.atleast_2d(array).astype(np.float64).tolist()
    return rows
