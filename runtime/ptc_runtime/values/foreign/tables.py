"""Data frames and arrays, as lists. Each is read a slice at a time, so that the meter can stop it."""

from collections.abc import Callable
from typing import Any, Final

from ptc_runtime.budget.meter import ITEM, collect, paced, spend
from ptc_runtime.values.foreign import CLOSED, is_subclass
from ptc_runtime.values.foreign.records import by_name, distinct_names
from ptc_runtime.values.foreign.scalars import scalar_reader

_CELLS_AT_ONCE: Final = 2**14
_PLAIN: Final = frozenset({type(None), bool, int, float, str}).issuperset


def head(table: Any, count: int) -> Any:
    """A table of the same kind with the first rows, or None for one that cannot be sliced."""
    is_sliced = hasattr(type(table), "__getitem__") and getattr(table, "ndim", 1) > 0
    return _by_position(table)[:count] if is_sliced else None


def _by_position(table: Any) -> Any:
    return table.iloc if is_subclass(type(table), "pandas.DataFrame", "pandas.Series") else table


def _in_slices(table: Any, width: int, read: Callable[[Any], list[Any]]) -> list[Any]:
    rows: list[Any] = []
    step, sliced = max(_CELLS_AT_ONCE // (width + 1), 1), _by_position(table)
    for start in range(0, len(table), step):
        spend(step * (width + 1) * ITEM if len(table) > step else len(table) * (width + 1) * ITEM)
        rows += read(sliced[start : start + step])
    return rows


def _rows(names: Any, columns: list[list[Any]], count: int) -> list[Any]:
    distinct = distinct_names(names)
    return [dict(zip(distinct, cells)) for cells in zip(*columns)] if columns else [{} for _ in range(count)]


def numpy_array(array: Any) -> Any:
    if array.ndim == 0:
        return array[()]
    width = array.size // max(len(array), 1) * len(array.dtype.names or " ")
    if width > _CELLS_AT_ONCE and array.ndim > 1:
        return collect(map(numpy_array, paced(array.view(type=_base_array(array)))))
    return _in_slices(array, width, _numpy_items)


def _base_array(array: Any) -> Any:
    """A row of a `matrix` is a matrix again."""
    return type(array).__base__ if is_subclass(type(array), "numpy.matrix") else type(array)


def _numpy_items(array: Any) -> list[Any]:
    names, kind = array.dtype.names, array.dtype.kind
    if not names and kind not in "mM":
        return list(array.tolist())
    if array.ndim > 1:
        return [_numpy_items(part) for part in array]
    if names:
        return _rows(names, [_numpy_items(array[name]) for name in names], len(array))
    return _python_values(list(array))  # `tolist` gives nanoseconds as integers


def numpy_record(record: Any) -> Any:
    names = record.dtype.names
    return {name: record[name] for name in names} if names else CLOSED


def _python_values(cells: list[Any]) -> list[Any]:
    """Reading them once here keeps a loop over them on its fast path."""
    if _PLAIN(map(type, cells)):
        return cells
    readers = {kind: scalar_reader(kind) for kind in set(map(type, cells))}
    return [
        cell if (read := readers[type(cell)]) is None or (value := read(cell)) is CLOSED else value
        for cell in cells
    ]


def _pandas_items(column: Any) -> list[Any]:
    """To pandas, NaN means that a value is missing."""
    cells = column.tolist()
    if not is_subclass(type(column), "pandas.MultiIndex") and (missing := column.isna()).any():
        cells = [None if is_missing else cell for cell, is_missing in zip(cells, missing.tolist())]
    return _python_values(cells)


def pandas_column(column: Any) -> list[Any]:
    return _in_slices(column, 1, _pandas_items)


def _has_labels(index: Any) -> bool:
    """An index of integers with no name only numbers the rows."""
    return len(index) > 0 and (index.name is not None or index.dtype.kind not in "iu")


def pandas_labelled(series: Any) -> dict[Any, Any] | None:
    return by_name(pandas_column(series.index), pandas_column(series)) if _has_labels(series.index) else None


def pandas_frame(frame: Any) -> list[Any]:
    return _in_slices(frame, frame.shape[1] + 1, _pandas_rows)


def _pandas_rows(frame: Any) -> list[Any]:
    """The labels of the index are fields too, as after `reset_index`."""
    names, index = _pandas_items(frame.columns), frame.index
    columns = [_pandas_items(column) for _, column in frame.items()]
    for level in reversed(range(index.nlevels if _has_labels(index) else 0)):
        unnamed = "index" if index.nlevels == 1 else f"level_{level}"
        name = unnamed if index.names[level] is None else index.names[level]
        if name not in names:
            names.insert(0, name)
            columns.insert(0, _pandas_items(index.get_level_values(level)))
    return _rows(names, columns, len(frame))


def polars_frame(frame: Any) -> list[Any]:
    return _in_slices(frame, frame.width, lambda part: part.to_dicts())


def polars_column(column: Any) -> list[Any]:
    return _in_slices(column, 1, lambda part: part.to_list())


def arrow_table(table: Any) -> list[Any]:
    return _in_slices(table, table.num_columns, _arrow_rows)


def _arrow_rows(table: Any) -> list[Any]:
    return _rows(table.column_names, [_arrow_items(column) for column in table.columns], len(table))


def arrow_column(column: Any) -> list[Any]:
    return _in_slices(column, 1, _arrow_items)


def _arrow_items(column: Any) -> list[Any]:
    return _python_values(column.to_pylist())
