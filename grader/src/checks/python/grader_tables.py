"""numpy's and pandas' values, as tuples of simpler ones. It is imported only once such a value crosses."""

from __future__ import annotations

from importlib import import_module
from typing import Any

numpy: Any = import_module("numpy")


def pandas() -> Any:
    return import_module("pandas")


def is_frame(value: object) -> bool:
    return type(value).__module__.startswith("pandas") and isinstance(value, (pandas().DataFrame, pandas().Series))


def can_change(value: object) -> bool:
    return isinstance(value, numpy.ndarray) or is_frame(value)


def state(value: Any) -> object:
    """What differs once the value has changed."""
    return repr(take_apart(value)) if is_frame(value) or value.dtype.hasobject else take_apart(value)


def array_parts(array: Any) -> tuple[Any, ...]:
    if array.dtype.hasobject:
        return "objects", array.shape, tuple(array.flat)
    if isinstance(array, numpy.ma.MaskedArray):
        return "masked", array_parts(array.data), array_parts(numpy.ma.getmaskarray(array))
    return "array", array.shape, tuple(array.dtype.descr) if array.dtype.names else array.dtype.str, array.tobytes()


def column_parts(column: Any) -> tuple[Any, ...]:
    if isinstance(column.dtype, numpy.dtype):
        return array_parts(column.to_numpy())
    if isinstance(column.dtype, pandas().CategoricalDtype):
        return "categories", array_parts(column.array.codes), take_apart(column.dtype.categories), column.dtype.ordered
    return "column", tuple(column), str(column.dtype)


def take_apart(value: Any) -> tuple[Any, ...]:
    """Empty for what is no data, such as a `groupby`."""
    if isinstance(value, numpy.ndarray):
        return array_parts(value)
    if isinstance(value, numpy.generic):
        return "scalar", array_parts(numpy.asarray(value))
    if isinstance(value, numpy.dtype):
        return "dtype", value.str
    if not type(value).__module__.startswith("pandas"):
        return ()
    pd = pandas()
    if isinstance(value, pd.DataFrame):
        columns = tuple(column_parts(value.iloc[:, at]) for at in range(value.shape[1]))
        return "frame", take_apart(value.index), take_apart(value.columns), columns
    if isinstance(value, pd.Series):
        return "series", take_apart(value.index), value.name, column_parts(value)
    if isinstance(value, pd.RangeIndex):
        return "range", value.start, value.stop, value.step, value.name
    if isinstance(value, pd.MultiIndex):
        return "levels", tuple(value.names), tuple(take_apart(value.get_level_values(at)) for at in range(value.nlevels))
    if isinstance(value, pd.Index):
        has_step = isinstance(value, (pd.DatetimeIndex, pd.TimedeltaIndex))
        return "index", value.name, column_parts(value), value.freqstr if has_step else None
    if isinstance(value, pd.api.extensions.ExtensionArray):
        return column_parts(pd.Series(value))
    if isinstance(value, pd.Timestamp):
        return "time", value.to_datetime64(), value.tz and str(value.tz)
    if isinstance(value, pd.Timedelta):
        return "duration", value.to_timedelta64()
    if isinstance(value, pd.Interval):
        return "interval", value.left, value.right, value.closed
    if isinstance(value, pd.Period):
        return "period", value.ordinal, value.freqstr
    return ("missing", value is pd.NA) if value is pd.NA or value is pd.NaT else ()


def array(shape: tuple[int, ...], kind: Any, content: bytes) -> Any:
    # `frombuffer` refuses a type that holds pointers.
    dtype = numpy.dtype(kind if isinstance(kind, str) else list(kind))
    return numpy.frombuffer(content, dtype).reshape(shape).copy() if content else numpy.zeros(shape, dtype)


def objects(shape: tuple[int, ...], items: tuple[Any, ...]) -> Any:
    flat = numpy.empty(len(items), object)
    for at, item in enumerate(items):
        flat[at] = item
    return flat.reshape(shape)


def allows_mask() -> bool:
    return True


def masked(data: Any, mask: Any) -> Any:
    return numpy.ma.MaskedArray(put_together(data), put_together(mask)) if allows_mask() else put_together(data)


def series(index: Any, name: object, column: Any) -> Any:
    values = put_together(column)
    return pandas().Series(values, index=index and put_together(index), name=name, dtype=values.dtype)


def frame(index: Any, names: Any, columns: tuple[Any, ...]) -> Any:
    made = pandas().DataFrame({at: series(None, None, column) for at, column in enumerate(columns)})
    made = made if columns else pandas().DataFrame(index=put_together(index))
    made.index, made.columns = put_together(index), put_together(names)
    return made


def index(name: object, column: Any, step: str | None) -> Any:
    values = put_together(column)
    made = pandas().Index(values, name=name, dtype=values.dtype, tupleize_cols=False)
    return type(made)(made, freq=step) if step else made


def time(instant: Any, zone: str | None) -> Any:
    made = pandas().Timestamp(instant)
    return made.tz_localize("UTC").tz_convert(zone) if zone else made


MAKERS: dict[str, Any] = {
    "array": array,
    "objects": objects,
    "masked": masked,
    "scalar": lambda parts: put_together(parts)[()],
    "dtype": lambda name: numpy.dtype(str(name)),
    "categories": lambda codes, names, ordered: pandas().Categorical.from_codes(
        put_together(codes), put_together(names), ordered
    ),
    "column": lambda items, dtype: pandas().array(list(items), dtype=str(dtype)),
    "frame": frame,
    "series": series,
    "range": lambda start, stop, step, name: pandas().RangeIndex(start, stop, step, name=name),
    "levels": lambda names, levels: pandas().MultiIndex.from_arrays(list(map(put_together, levels)), names=names),
    "index": index,
    "time": time,
    "duration": lambda length: pandas().Timedelta(length),
    "interval": lambda *parts: pandas().Interval(*parts),
    "period": lambda ordinal, step: pandas().Period(ordinal=ordinal, freq=step),
    "missing": lambda is_na: pandas().NA if is_na else pandas().NaT,
}


def put_together(parts: tuple[Any, ...]) -> Any:
    return MAKERS[parts[0]](*parts[1:])


def assign(value: Any, parts: tuple[Any, ...]) -> None:
    new = put_together(parts)
    if is_frame(value):
        # pandas has no public way to give a frame another's shape and content.
        value._update_inplace(new)
    else:
        if value.shape != new.shape:
            value.shape = new.shape
        value[...] = new
