"""Times as ISO, epoch numbers or a spreadsheet's dates, to seconds since 1970. A time with no zone is UTC."""

import contextlib

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cplsh_tf.errors import InputError
from cplsh_tf.inputs.block import Block, shown
from cplsh_tf.inputs.ids import is_text
from cplsh_tf.inputs.numbers import floats, read_numbers
from cplsh_tf.inputs.options import ReadOptions

_PER_SECOND = {"seconds": 1, "milliseconds": 1e3, "microseconds": 1e6, "nanoseconds": 1e9}
_SURE = ("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%d %b %Y", "%d-%b-%Y", "%d-%b-%y", "%b %d %Y")
_DAY_FIRST = ("%d/%m/%Y", "%d/%m/%y", "%d-%m-%Y", "%d-%m-%y", "%d.%m.%Y", "%d.%m.%y")
_MONTH_FIRST = ("%m/%d/%Y", "%m/%d/%y", "%m-%d-%Y", "%m-%d-%y")
_DATES = {"day_first": _SURE + _DAY_FIRST, "month_first": _SURE + _MONTH_FIRST}
_CLOCKS = (" %H:%M:%S", " %H:%M", "", " %I:%M:%S %p", " %I:%M %p", " %H:%M:%S%z", " %H:%M:%S %z")
_YEAR_1000 = -30_610_224_000  # %Y also takes a year of two digits, and puts it long before this.
_SPREADSHEET_DAYS, _SPREADSHEET_1970 = (25_569, 73_051), 25_569  # 1970 to 2100.
_COMPACT = {"%Y%m%d": (1970e4, 2100e4), "%Y%m%d%H%M%S": (1970e10, 2100e10)}


def looks_like_times(column: pa.Array) -> bool:
    """Whether a column with no known name holds dates, or numbers in the range of dates."""
    sample = column[:1000]
    if not len(sample) or pa.types.is_temporal(sample.type):
        return bool(len(sample))
    numbers = floats(sample)
    if np.isnan(numbers).any() and is_text(sample):
        numbers = floats(sample, "comma")
    if np.isnan(numbers).all():
        return is_text(sample) and any(not np.isnan(_dates(sample[:1], order)[0]) for order in _DATES)
    spans = [_SPREADSHEET_DAYS, *_COMPACT.values(), (3e8, np.inf)]
    return any(low <= np.nanmin(numbers) and np.nanmax(numbers) <= high for low, high in spans)


class Times:
    """Collects a time column. Its unit, and whether days come first, are decided from all of it."""

    def __init__(self, options: ReadOptions) -> None:
        form = options.time_format
        if form and "%" not in form and form not in (*_DATES, *_PER_SECOND, "spreadsheet"):
            known = ", ".join([*_DATES, *_PER_SECOND])
            raise InputError(f"--time_format is {form!r}; it must be {known}, spreadsheet or a strptime pattern")
        self._options = options
        self._readings: dict[str, list[np.ndarray]] = {}  # Every way to read the column that has held so far.
        self._doubt: InputError | None = None

    def add(self, block: Block) -> None:
        if not len(block):
            return
        column, form = block.column("time"), self._options.time_format
        if not self._readings:
            if pa.types.is_temporal(column.type):
                ways = ["dates"]
            elif form and form not in _DATES:
                ways = [form if "%" in form else "numbers"]
            else:
                numeric = not is_text(column) or not np.isnan([floats(column[:1], m) for m in ("point", "comma")]).all()
                ways = ["numbers"] if numeric else [form] if form else list(_DATES)
            self._readings = {way: [] for way in ways}
        found = self._read(block, column)
        good = {way: values for way, values in found.items() if np.isfinite(values).all()}
        if not good:
            row = max(int(np.isfinite(values).argmin()) for values in found.values())
            problem = f"the time is {shown(column[row].as_py())}, which cannot be read like the rest"
            raise block.error(row, f"{problem}; see --time_format, or pass --time_column=none")
        if len(good) > 1 and not self._doubt and (differ := np.not_equal(*good.values())).any():
            row = int(differ.argmax())
            problem = f"day and month cannot be told apart in {shown(column[row].as_py())}"
            self._doubt = block.error(row, f"{problem}; pass --time_format=day_first or --time_format=month_first")
        self._readings = {way: [*self._readings[way], values] for way, values in good.items()}

    def _read(self, block: Block, column: pa.Array) -> dict[str, np.ndarray]:
        if "numbers" in self._readings:
            return {"numbers": read_numbers(block, column, self._options)}
        if pa.types.is_temporal(column.type):
            return dict.fromkeys(self._readings, _seconds(column))
        column = column.cast(pa.large_string())
        if self._readings.keys() <= _DATES.keys() and (iso := _iso(column)) is not None:
            return dict.fromkeys(self._readings, iso)
        return {way: _dates(column, way) for way in self._readings}

    def finish(self) -> tuple[np.ndarray, str]:
        """The seconds, and how they were read."""
        if len(self._readings) > 1 and self._doubt:
            raise self._doubt
        way, parts = next(iter(self._readings.items()))
        way = "dates" if len(self._readings) > 1 else way
        values, self._readings = np.concatenate(parts), {}
        if way != "numbers":
            return values, way.replace("_", " ")
        form = self._options.time_format
        unit = form if form and form not in _DATES else _unit(values.min(), values.max())
        if unit in _COMPACT:
            seconds = _dates(pa.array(values.astype(np.int64)).cast(pa.large_string()), unit)
            if not np.isnan(seconds).any():
                return seconds, unit
            unit = "seconds"
        if unit == "spreadsheet":
            return np.round((values - _SPREADSHEET_1970) * 86_400), "a spreadsheet's days"
        return values / _PER_SECOND[unit], unit


def _unit(low: float, high: float) -> str:
    for unit, (start, stop) in {"spreadsheet": _SPREADSHEET_DAYS, **_COMPACT}.items():
        if start <= low and high <= stop:
            return unit
    return next((unit for unit, count in _PER_SECOND.items() if high / count < 1e11), "nanoseconds")


def _seconds(column: pa.Array) -> np.ndarray:
    if pa.types.is_date(column.type):
        column = column.cast(pa.timestamp("s"))
    ticks = column.view(pa.int64() if column.type.bit_width == 64 else pa.int32())
    return floats(ticks) / {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}[column.type.unit]


def _iso(column: pa.Array) -> np.ndarray | None:
    # A cast that fails is slow, so one value is tried first.
    for kind in (pa.timestamp("ns"), pa.timestamp("ns", "UTC")):
        with contextlib.suppress(pa.ArrowInvalid):
            column[:1].cast(kind)
            return _seconds(column.cast(kind))
    return None


def _dates(column: pa.Array, way: str) -> np.ndarray:
    """Seconds by a strptime pattern, or by any usual one in an order of day and month; NaN where none fits."""
    coded = column.fill_null("").dictionary_encode()
    texts, patterns = coded.dictionary, [way]
    seconds = np.zeros(len(texts))
    if way in _DATES:  # strptime knows no fractions of a second.
        fraction = pc.extract_regex(texts, r":\d\d:\d\d(?P<part>\.\d+)").flatten()[0]
        seconds = np.nan_to_num(floats(fraction))
        for old, new in (
            (r"(:\d\d:\d\d)\.\d+", r"\1"),
            (r"(\d)(?:T|,?[ \x{a0}\x{202f}]+)", r"\1 "),
            (" ?(UTC|Z)$", ""),
        ):
            texts = pc.replace_substring_regex(texts, old, new)
        patterns = [date + clock for clock in _CLOCKS for date in _DATES[way]]
    left = np.arange(len(texts))
    while len(left):
        # The first value that is left picks the pattern, so that few are tried on all of them.
        pattern = next((p for p in patterns if _strptime(texts[left[0] : left[0] + 1], p)[0] > _YEAR_1000), None)
        if pattern is None:
            break
        found = _strptime(texts.take(left), pattern)
        fits = found > _YEAR_1000
        seconds[left[fits]] += found[fits]
        left = left[~fits]
    seconds[left] = np.nan
    return seconds[coded.indices.to_numpy()]


def _strptime(texts: pa.Array, pattern: str) -> np.ndarray:
    return _seconds(pc.strptime(texts, pattern, "s", error_is_null=True))
