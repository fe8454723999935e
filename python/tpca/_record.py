"""What all results share: the command's JSON, report and files, made when they are asked for."""

import io
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, TypeAlias

import numpy as np

from _tpca import native

from ._arrays import NDArray

if TYPE_CHECKING:
    from pathlib import Path

Floats: TypeAlias = NDArray[np.float64]
Table: TypeAlias = dict[str, NDArray[Any]]


class Interval(NamedTuple):
    """Estimates, with their standard errors and confidence intervals: NaN where there is none."""

    estimate: Floats
    se: Floats
    low: Floats
    high: Floats


def parsed(text: str | bytes) -> Any:
    """The value of some JSON. Importing its module waits until a result is read."""
    import json

    return json.loads(text)


def intervals(objects: Sequence[Mapping[str, Any]], *shape: int) -> Interval:
    """The JSON `objects` of some intervals, as arrays."""
    parts = (floats(objects, part) for part in Interval._fields)
    return Interval(*(part.reshape(shape or len(objects)) for part in parts))


def floats(objects: Iterable[Mapping[str, Any]], field: str) -> Floats:
    """One field of some JSON `objects`, with NaN for null."""
    return np.array([entry[field] for entry in objects], np.float64)


class _Copy:
    """A record that has been through a pickle, and so has all its parts ready made."""

    def __init__(self, state: dict[str, Any]) -> None:
        self._state = state
        self.names: list[str] = list(state["files"])
        self.inputs: list[Path] = state["inputs"]

    def json(self) -> bytes:
        return bytes(self._state["json"])

    def report(self) -> str:
        return str(self._state["report"])

    def files(self, names: Sequence[str]) -> dict[str, bytes]:
        return {name: self._state["files"][name] for name in names}

    def model(self) -> native.Model:
        return native.Model.from_bytes(self._state["model"])


class _Tables(Mapping[str, Table]):
    """The tables of a result, each made when it is asked for."""

    def __init__(self, result: "Result") -> None:
        self._result, self._names = result, result._stems(".csv")

    def __getitem__(self, name: str) -> Table:
        if name not in self._names:
            raise KeyError(f"the tables are {', '.join(self._names)}, and none is {name!r}")
        return self._result._table(name)

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)

    def __repr__(self) -> str:
        return f"<tables: {', '.join(self._names)}>"


class Result:
    """What came of a command. It prints as the command's report.

    Each array that `out` would hold is an attribute, and so is each other field of `to_dict()`.
    """

    # The table that a notebook shows.
    _shown: ClassVar[str] = ""

    def __init__(self, record: native.Record, **given: Any) -> None:
        """`given` is what only Python knows of the data, such as the objects that name its parts."""
        self._record: native.Record | _Copy = record
        self._given = given

    def to_dict(self) -> dict[str, Any]:
        """The JSON object that the command prints with `--json`."""
        return dict(parsed(self._record.json()))

    @property
    def tables(self) -> Mapping[str, Table]:
        """The CSV tables that `out` would hold, as dicts of columns for `pandas.DataFrame`."""
        return _Tables(self)

    @property
    def figures(self) -> dict[str, str]:
        """The pictures that `out` would hold, as SVG."""
        files = self._files(name for name in self._record.names if name.endswith(".svg"))
        return {name.removesuffix(".svg"): svg.decode() for name, svg in files}

    def save(self, folder: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Writes what `out=folder` would have. A study needs `overwrite` to replace a result."""
        record = self._record
        parts = (record.json(), self._files(record.names), record.inputs)
        native.save(self._fields["command"], parts, folder, overwrite)

    def __repr__(self) -> str:
        return self._record.report().rstrip("\n")

    def _repr_html_(self) -> str:
        from ._notebook import page

        shown = {name: self.tables[name] for name in self.tables if name == self._shown}
        return page(repr(self), shown, self.figures)

    def __getattr__(self, name: str) -> Any:
        if not name.startswith("_"):
            if name in self._stems(".npy"):
                return vars(self).setdefault(name, self._array(name))
            if name in self._fields:
                return self._fields[name]
        raise AttributeError(f"this {type(self).__name__} has no {name!r}", name=name, obj=self)

    def __dir__(self) -> list[str]:
        return sorted({*super().__dir__(), *self._stems(".npy"), *self._fields})

    def __getstate__(self) -> dict[str, Any]:
        record = self._record
        # Drawing the PNG files would take a hundred times as long as a small fit.
        files = self._files(name for name in record.names if not name.endswith(".png"))
        state = {"json": record.json(), "report": record.report(), "files": dict(files)}
        model = record._state["model"] if isinstance(record, _Copy) else self._model.to_bytes()
        return state | {"inputs": record.inputs, "model": model, "given": self._given}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._record, self._given = _Copy(state), state["given"]

    @cached_property
    def _fields(self) -> dict[str, Any]:
        return self.to_dict()

    @cached_property
    def _model(self) -> native.Model:
        return self._record.model()

    def _stems(self, suffix: str) -> list[str]:
        return [name.removesuffix(suffix) for name in self._record.names if name.endswith(suffix)]

    def _files(self, names: Iterable[str]) -> list[tuple[str, bytes]]:
        names = list(names)
        files = self._record.files(names)
        return [(name, files[name]) for name in names if name in files]

    def _array(self, name: str) -> Floats:
        [(_, file)] = self._files([f"{name}.npy"])
        return np.asarray(np.load(io.BytesIO(file)))

    def _table(self, name: str) -> Table:
        [(_, file)] = self._files([f"{name}.csv"])
        named = self._named_columns(name)
        table: Table = {}
        for column, dtype, cells in native.columns(file, list(named)):
            if isinstance(cells, bytearray):
                table[column] = np.frombuffer(cells, dtype)
            else:
                names = named.get(column) or [cell or None for cell in cells]
                table[column] = objects(names)
        return table

    def _named_columns(self, table: str) -> dict[str, Sequence[Any]]:
        """The columns of a table that hold the user's names, and those names."""
        return {}


def objects(items: Sequence[Any]) -> NDArray[Any]:
    """A vector of any `items`, tuples too."""
    if len(items) and all(type(item) is int and abs(item) < 2**63 for item in items):
        return np.array(items, np.int64)
    return np.fromiter(items, object, len(items))
