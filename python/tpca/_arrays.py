"""Tensors and tables as people hold them, as the tuples that the native module reads."""

import os
import sys
from collections.abc import Hashable
from typing import Any, TypeAlias, TypeVar

import numpy as np

# That of numpy.typing, which is slow to import.
Entry = TypeVar("Entry", bound=np.generic)
NDArray: TypeAlias = np.ndarray[Any, np.dtype[Entry]]
Path: TypeAlias = str | bytes | os.PathLike[str] | os.PathLike[bytes]
PATHS = (str, bytes, os.PathLike)


def numbers(data: Any, what: str) -> NDArray[Any]:
    """`data` as an array of real numbers, which is no copy if it was one already."""
    array: NDArray[Any] = np.asanyarray(data)
    # Nothing can be masked before that module is loaded, and loading it is slow.
    if "numpy.ma" in sys.modules:
        _refuse_masked(data if isinstance(data, list | tuple) else array, what, ())
    array = np.asarray(array)
    if array.dtype.kind == "O":
        array = _from_objects(array, what)
    if array.dtype.kind not in "biuf":
        raise ValueError(f"the entries of {what} have type {array.dtype}, and are not real numbers")
    return array


def _refuse_masked(data: Any, what: str, place: tuple[int, ...]) -> None:
    """Looks into lists too, since NumPy drops the masks of the arrays in them."""
    if isinstance(data, list | tuple):
        for index, part in enumerate(data):
            if isinstance(part, list | tuple | np.ma.MaskedArray):
                _refuse_masked(part, what, (*place, index))
    elif np.ma.is_masked(data):
        where = [*place, *map(int, np.unravel_index(np.argmax(data.mask), data.shape))]
        raise ValueError(
            f"the entry of {what} at index {where} is masked. Missing values cannot be fitted, "
            "and made-up ones make the intervals wrong"
        )


def _from_objects(array: NDArray[Any], what: str) -> NDArray[np.float64]:
    """Entry by entry, since NumPy would read text as a number, and None as NaN."""
    converted = np.empty(array.shape)
    for index, entry in np.ndenumerate(array):
        try:
            if isinstance(entry, str | bytes | np.complexfloating):
                raise TypeError
            converted[index] = float(entry)
        except (TypeError, OverflowError):
            place = f"the entry of {what} at index {list(index)}" if index else what
            raise ValueError(f"{place} is {entry!r:.60}, which is not a real number") from None
    return converted


def whole(data: Any, what: str) -> NDArray[np.int64]:
    """`data` as whole numbers in C order."""
    array = numbers(data, what)
    with np.errstate(invalid="ignore"):
        converted = packed(array, np.int64)
    if array.dtype.kind != "i" and (wrong := np.argwhere(converted != array)).size:
        entry = f"the entry of {what} at index {wrong[0].tolist()}"
        raise ValueError(f"{entry} is {array[tuple(wrong[0])]}, which is not a whole number")
    return converted


def packed(array: Any, dtype: type[np.generic]) -> NDArray[Any]:
    """`array` as the native module reads a list of numbers."""
    return np.require(array, dtype, ["C", "A"])


def is_sparse(data: Any) -> bool:
    """Whether it is one of SciPy's sparse arrays or matrices."""
    return hasattr(data, "tocoo")


def tensor(data: Any) -> tuple[Any, ...]:
    """A dense array with its type, or the shape, indices and values of a list of cells."""
    if is_sparse(data):
        cells = data.tocoo()
        modes = cells.coords if hasattr(cells, "coords") else (cells.row, cells.col)
        return *_listed(np.stack(modes, axis=1), cells.data, cells.shape), True
    if isinstance(data, tuple) and len(data) in (2, 3):
        # No two slices of a tensor differ in their modes.
        match np.ndim(data[0]), np.ndim(data[1]):
            case 2, 1:
                return *_listed(*data), False
            case 1, 2:
                return *_listed(np.transpose(data[1]), data[0], *data[2:]), False
    array = numbers(data, "the tensor")
    if array.ndim == 0:
        raise ValueError("the tensor is one number, but must have at least two modes")
    # The buffer protocol has no name for some types in the other byte order.
    return array.view(f"V{array.itemsize}"), array.dtype.str


def _listed(coordinates: Any, values: Any, shape: Any = None) -> tuple[Any, ...]:
    values = packed(numbers(values, "the values"), np.float64)
    indices = whole(coordinates, "the coordinates")
    if isinstance(coordinates, tuple) and isinstance(coordinates[0], np.ndarray):
        indices = packed(indices.T, np.int64)
    if len(indices) != len(values):
        raise ValueError(
            f"the coordinates give {len(indices)} cells, but there are {len(values)} values: give "
            "a row of indices for each value, or a tuple with an array for each mode"
        )
    if shape is None:
        shape = [indices.max(initial=0) + 1] * indices.shape[1]
    sides = whole(shape, "the shape")
    if sides.shape != indices.shape[1:] or (sides < 0).any():
        raise ValueError(f"{shape} is not the shape of a tensor of {indices.shape[1]} modes")
    return sides.tolist(), indices, values


def column_names(data: Any) -> list[Hashable] | None:
    """The columns of a data frame; None for anything else."""
    names = getattr(data, "column_names", None)
    if not isinstance(names, list):
        names = getattr(data, "columns", None)
    return None if names is None else list(names)


def table(data: Any) -> tuple[NDArray[Any], list[str] | None]:
    """A matrix of floats with no negative stride, and the names of its columns."""
    names = column_names(data)
    if is_sparse(data):
        data = data.toarray()
    array = np.asanyarray(data) if names is not None else numbers(data, "the table")
    if names is not None and array.dtype.kind not in "biuf":
        columns = zip(names, array.T, strict=True)
        array = np.column_stack([_column(cells, name) for name, cells in columns])
    if array.ndim not in (1, 2):
        raise ValueError(
            f"the shape is {array.shape}, but a table has a row for each sample and a column for "
            "each variable. For a tensor, use tpca.fit"
        )
    if array.ndim == 1:
        array = array[:, None]
    is_plain = all(stride >= 0 and stride % array.itemsize == 0 for stride in array.strides)
    if not (is_plain and array.flags.aligned and array.dtype in (np.float32, np.float64)):
        array = np.array(array, np.float64, order="C")
    return array, None if names is None else [label(name) for name in names]


def _column(cells: NDArray[Any], name: Hashable) -> NDArray[Any]:
    return numbers(cells, f"column {name!r}")


def label(name: Hashable) -> str:
    """A name as reports, JSON and files give it."""
    if isinstance(name, float) and name.is_integer():
        name = int(name)
    return str(name).encode(errors="backslashreplace").decode()
