"""Times, from columns as they were saved."""

import re

import polars as pl

from citycast.errors import InputError
from citycast.tables.values import check_readable, trimmed

MOST_SPELLINGS = 12
_NAIVE, _UTC = pl.Datetime("us"), pl.Datetime("us", "UTC")
_FIX = "give their format with date_format (--date-format), such as '%d/%m/%Y %H:%M'"

# Formats are matched after `_tidy`, which leaves single spaces between a date's parts.
_CLOCKS = [" %H:%M:%S%.f", " %H:%M", " %I:%M:%S%.f %p", " %I:%M %p", ""]
_PLAIN_DATES = ["%Y %m %d", "%d %B %Y", "%B %d %Y", "%d %B %y", "%B %d %y", "%Y %B %d"]
_DAY_FIRST, _MONTH_FIRST = ["%d %m %Y", "%d %m %y"], ["%m %d %Y", "%m %d %y"]
_COMPACT_DIGITS = (8, 10, 12, 14)
_SPREADSHEET_DAYS = (20_000, 80_000)
_SPREADSHEET_DAY_OF_1970 = 25_569


def parse_times(column: pl.Series, date_format: str | None = None) -> pl.Series:
    """Microsecond datetimes: naive where the source has no zone, else zoned (text and epoch numbers in UTC).

    What is blank or unreadable becomes null, for the caller to count.
    """
    if isinstance(column.dtype, pl.Datetime):
        return column if column.dtype.time_unit == "us" else column.dt.cast_time_unit("us")
    if column.dtype in (pl.Date, pl.Null):
        return column.cast(_NAIVE)
    if column.dtype.is_numeric() and date_format is None:
        return _from_numbers(column)
    if not (column.dtype.is_numeric() or column.dtype in (pl.String, pl.Categorical, pl.Enum)):
        raise InputError(f"{column.name} holds {column.dtype}; it must hold dates with times.")
    text = trimmed(column)
    times = _from_text(text) if date_format is None else _from_format(text, date_format)
    check_readable(text, times, "times", _FIX)
    return times


def join_date_and_clock(date: pl.Series, clock: pl.Series) -> pl.Series:
    """One text column for `parse_times`, where the day and the time of day were saved apart."""
    day = trimmed(date).str.replace(r"[ T]00:00:00(\.0+)?$", "")
    # A workbook gives a bare time of day as a time on its day zero.
    return day + " " + trimmed(clock).str.replace(r"^1899-12-3\d ", "")


def is_clock_only(column: pl.Series) -> bool:
    first = trimmed(column.drop_nulls().head(1)).to_list() if column.dtype in (pl.String, pl.Time) else []
    return any(re.match(r"(1899-12-3\d )?\d{1,2}:\d\d", value) for value in first)


def _from_format(text: pl.Series, date_format: str) -> pl.Series:
    """A format of the date alone is enough, since settling the order of day and month is what it is for."""
    if not re.search("%[HITRsc+]", date_format) and (order := re.match(r"%-?([dm])\W%-?[dm]\W%[Yy]$", date_format)):
        return _from_spellings(_tidy(text), _PLAIN_DATES + (_DAY_FIRST if order[1] == "d" else _MONTH_FIRST))
    try:
        times = text.to_frame("t").select(_parsed(date_format.replace(".%f", "%.f"))).to_series()
    except pl.exceptions.PolarsError as error:
        raise InputError(f"date_format {date_format!r} is not usable; write it like '%d/%m/%Y %H:%M'.") from error
    return times.alias(text.name)


def _from_text(text: pl.Series) -> pl.Series:
    sample = text.drop_nulls().head(200)
    if sample.is_empty():
        return pl.Series(text.name, [None] * len(text), _NAIVE)
    if sample.str.contains(r"^\d+([.,]\d+)?([eE]\+?\d+)?$").sum() > len(sample) / 2:
        return _from_numbers(text.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False))
    if iso := re.fullmatch(r"\d{4}-\d\d-\d\d([T ])\d\d:\d\d:\d\d(\.\d+)?(Z|[-+]\d\d:?\d\d)?", sample[0]):
        times = _from_format(text, f"%Y-%m-%d{iso[1]}%H:%M:%S{'%.f' if iso[2] else ''}{'%#z' if iso[3] else ''}")
        if times.null_count() == text.null_count():
            return times
    distinct = text.drop_nulls().unique(maintain_order=True)
    times = _in_either_order(distinct)
    return text.replace_strict(distinct, times, return_dtype=times.dtype)


def _in_either_order(text: pl.Series) -> pl.Series:
    tidy = _tidy(text)
    day_first = _from_spellings(tidy, _PLAIN_DATES + _DAY_FIRST)
    is_ordered = tidy.str.contains(r"^\d{1,2} \d{1,2} \d")
    if not is_ordered.any():
        return day_first
    month_first = _from_spellings(tidy, _PLAIN_DATES + _MONTH_FIRST)
    only_day = text.filter(day_first.is_not_null() & month_first.is_null())
    only_month = text.filter(month_first.is_not_null() & day_first.is_null())
    if len(only_day) and len(only_month):
        raise InputError(
            f"{text.name} has the day first in {only_day[0]!r} and the month first in {only_month[0]!r}; use one order."
        )
    if len(only_day) or len(only_month):
        return day_first if len(only_day) else month_first
    if len(unsure := text.filter(day_first != month_first)):
        raise InputError(
            f"In {text.name}, day and month cannot be told apart in {unsure[0]!r}; "
            "give date_format (--date-format) as '%d/%m/%Y' or '%m/%d/%Y'."
        )
    return day_first


def _tidy(text: pl.Series) -> pl.Series:
    steps = [
        (r"^(MON|TUE|WED|THU|FRI|SAT|SUN)[A-Z]*\.?,?\s*", ""),
        (r"^(\d{4})(\d\d)(\d\d)T(\d\d)(\d\d)(\d\d)", "$1-$2-$3 $4:$5:$6"),
        (r"(\d)(ST|ND|RD|TH)\b", "$1"),
        (r"\bSEPT\b", "SEP"),
        (r"^(\w+)[-/.,\s]+(\w+)[-/.,\s]+(\d+)\.?(T|,?\s+AT\s+|[,\s]+|$)", "$1 $2 $3 "),
        (r"^(\w+ \w+ \d+ \d{1,2})[.H](\d\d)\.(\d\d)\b", "$1:$2:$3"),
        (r"^(\w+ \w+ \d+ \d{1,2})[.H](\d\d)\b", "$1:$2"),
        (r"(:\d\d),(\d)", "$1.$2"),
        (r"\s*([AP])\.?M\.?", " ${1}M"),
        (r"(\d|M)\s*(UTC|GMT|Z)$", "$1+00:00"),
        (r"(\d|M)\s*(UTC|GMT)?\s*([-+]\d\d(:?\d\d)?)$", "$1$3"),
    ]
    text = text.str.normalize("NFKC").str.to_uppercase()
    for pattern, replacement in steps:
        text = text.str.replace(pattern, replacement)
    return text.str.strip_chars()


def _parsed(spelling: str) -> pl.Expr:
    times = pl.col("t").str.to_datetime(spelling, time_unit="us", strict=False)
    # %Y takes two digits as well, as a year of the first century.
    return pl.when(times.dt.year() >= 100).then(times)


def _from_spellings(tidy: pl.Series, dates: list[str]) -> pl.Series:
    """Each round learns the spelling of the commonest shape still unread, and reads all that share it."""
    spellings = [day + clock + zone for day in dates for clock in _CLOCKS for zone in ("", "%#z") if clock or not zone]
    rows = tidy.to_frame("t").with_row_index()
    unread, parts = rows.filter(pl.col("t").str.contains(r"\d")), []
    for _ in range(MOST_SPELLINGS):
        if unread.is_empty():
            break
        sample = unread.gather_every(max(len(unread) // 50, 1))
        reads = sample.select(_parsed(spelling).count().alias(spelling) for spelling in spellings).row(0)
        if not max(reads):
            break
        attempt = unread.with_columns(time=_parsed(spellings[reads.index(max(reads))]))
        parts.append(attempt.drop_nulls("time"))
        unread = attempt.filter(pl.col("time").is_null()).drop("time")
    if len({part["time"].dtype for part in parts}) > 1:
        examples = {part["time"].dtype: part["t"][0] for part in parts}
        raise InputError(
            f"{tidy.name} mixes times with a zone ({examples[_UTC]!r}) and without ({examples[_NAIVE]!r}); use one."
        )
    if not parts:
        return pl.Series(tidy.name, [None] * len(tidy), _NAIVE)
    return rows.join(pl.concat(parts), on="index", how="left", maintain_order="left")["time"].alias(tidy.name)


def _from_numbers(column: pl.Series) -> pl.Series:
    """The size of a typical value tells a spreadsheet's days, 20240513 and epoch seconds to nanoseconds apart."""
    numbers = column.fill_nan(None) if column.dtype.is_float() else column
    typical = numbers.cast(pl.Float64).median()
    if not isinstance(typical, float):
        return pl.Series(column.name, [None] * len(column), _NAIVE)
    if _SPREADSHEET_DAYS[0] < typical < _SPREADSHEET_DAYS[1]:
        seconds = ((numbers.cast(pl.Float64) - _SPREADSHEET_DAY_OF_1970) * 86_400).round()
        return (seconds * 1e6).cast(pl.Int64, strict=False).cast(_NAIVE)
    digits = f"{typical:.0f}"
    if len(digits) in _COMPACT_DIGITS and digits[:2] in ("19", "20"):
        padded = numbers.cast(pl.Int64, strict=False).cast(pl.String).str.pad_end(14, "0")
        times = _from_format(padded, "%Y%m%d%H%M%S")
        if times.count() >= 0.99 * numbers.count():
            return times
    for ticks in (1, 10**3, 10**6, 10**9):
        if 1e8 <= typical / ticks < 1e10:
            if numbers.dtype.is_integer() and ticks == 10**9:
                return (numbers // 1000).cast(pl.Int64).cast(_UTC)
            return (numbers.cast(pl.Float64) * (1e6 / ticks)).round().cast(pl.Int64, strict=False).cast(_UTC)
    raise InputError(
        f"{column.name} holds numbers such as {typical:g}, which are not times; give dates or epoch times."
    )
