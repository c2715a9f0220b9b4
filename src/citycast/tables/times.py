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
_YEAR_FIRST = ["%y %m %d"]
_RANGE = r"(\d\d?:\d\d(?::00)?)\s*(?:[-\u2013]|to|bis)\s*\d\d?:\d\d(?::\d\d)?(?:\s*Uhr)?$"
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
    times = _from_one_spelling(text, date_format)
    if times is None:
        distinct = text.drop_nulls().unique(maintain_order=True)
        times = _from_any_spelling(distinct, date_format)
        times = text.replace_strict(distinct, times, return_dtype=times.dtype)
    check_readable(text, times, "times", _FIX)
    return times


def join_date_and_clock(date: pl.Series, clock: pl.Series) -> pl.Series:
    """One text column for `parse_times`, where the day and the time of day were saved apart."""
    day = trimmed(date).str.replace(r"[ T](0?0:00(:00(\.0+)?)?|12:00(:00)? AM)$", "")
    # A workbook gives a bare time of day as a time on its day zero.
    return day + " " + trimmed(clock).str.replace(r"^1899-12-3\d ", "")


def is_clock_only(column: pl.Series) -> bool:
    first = trimmed(column.drop_nulls().head(1)).to_list() if column.dtype in (pl.String, pl.Time) else []
    return any(re.match(r"(1899-12-3\d )?\d{1,2}:\d\d", value) for value in first)


def _from_format(text: pl.Series, date_format: str) -> pl.Series:
    try:
        times = text.to_frame("t").select(_parsed(date_format.replace(".%f", "%.f"))).to_series()
    except pl.exceptions.PolarsError as error:
        raise InputError(f"date_format {date_format!r} is not usable; write it like '%d/%m/%Y %H:%M'.") from error
    return times.alias(text.name)


def _from_one_spelling(text: pl.Series, date_format: str | None) -> pl.Series | None:
    """The quick way, for numbers, ISO 8601 and the user's own format; None where that leaves a value unread."""
    sample = text.drop_nulls().head(200)
    if sample.is_empty():
        return pl.Series(text.name, [None] * len(text), _NAIVE)
    if date_format is None and sample.str.contains(r"^\d+([.,]\d+)?([eE]\+?\d+)?$").sum() > len(sample) / 2:
        return _from_numbers(text.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False))
    iso = re.fullmatch(r"\d{4}-\d\d-\d\d([T ])\d\d:\d\d:\d\d(\.\d+)?(Z|[-+]\d\d:?\d\d)?", sample[0])
    if iso and date_format is None:
        date_format = f"%Y-%m-%d{iso[1]}%H:%M:%S{'%.f' if iso[2] else ''}{'%#z' if iso[3] else ''}"
        if iso[3] and _are_ranges(sample):
            return None
    if date_format is None or _dates_of(date_format):
        return None
    times = _from_format(text, date_format)
    return times if times.null_count() == text.null_count() else None


def _from_any_spelling(text: pl.Series, date_format: str | None) -> pl.Series:
    if _are_ranges(text):
        text = text.str.replace(_RANGE, "$1")
    # Timetables write the hours after midnight as 24:00, 25:10.
    late = text.str.extract(r"[ T](2[4-9]|[34]\d):\d\d").cast(pl.Int64)
    if late.count():
        hours = (late - 24).cast(pl.String).str.zfill(2)
        parts = text.str.extract_groups(r"^(.*?[ T])(?:2[4-9]|[34]\d)(:\d\d.*)$").struct.unnest()
        text = (parts[:, 0] + hours + parts[:, 1]).fill_null(text).alias(text.name)
    if date_format is None:
        times = _in_either_order(text)
    elif dates := _dates_of(date_format):
        times = _from_spellings(_tidy(text), _PLAIN_DATES + dates)
    else:
        times = _from_format(text, date_format)
    return times.zip_with(late.is_null(), times.dt.offset_by("1d")) if late.count() else times


def _dates_of(date_format: str) -> list[str] | None:
    """A format of the date alone is enough, since settling the order of its parts is what it is for."""
    order = re.fullmatch(r"%-?([dm])\W%-?[dm]\W%[Yy]|%(y)\W%-?m\W%-?d", date_format)
    return {"d": _DAY_FIRST, "m": _MONTH_FIRST, "y": _YEAR_FIRST}[order[1] or order[2]] if order else None


def _are_ranges(text: pl.Series) -> bool:
    """`07:00-08:00` is also 07:00 in California; but only a range's second part keeps pace with its first."""
    clocks = text.head(10_000).str.extract_groups(r"(\d\d?):(\d\d)(?::00)?\s*(?:[-\u2013]|to|bis)\s*(\d\d?):(\d\d)")
    parts = clocks.struct.unnest().drop_nulls().cast(pl.Int64)
    starts, ends = 60 * parts[:, 0] + parts[:, 1], 60 * parts[:, 2] + parts[:, 3]
    lengths = (ends - starts) % 1440
    return (
        len(parts) > 0
        and ends.n_unique() > 1
        and lengths.n_unique() <= ends.n_unique()
        and starts.n_unique() <= ends.n_unique()
    )


def _in_either_order(text: pl.Series) -> pl.Series:
    tidy = _tidy(text)
    day_first = _from_spellings(tidy, _PLAIN_DATES + _DAY_FIRST)
    is_ordered = tidy.str.contains(r"^\d{1,2} \d{1,2} \d")
    if not is_ordered.any():
        return day_first
    month_first = _from_spellings(tidy, _PLAIN_DATES + _MONTH_FIRST)
    if tidy.str.contains(r"^\d\d \d\d \d\d\b").any():
        year_first = _from_spellings(tidy, _PLAIN_DATES + _YEAR_FIRST)
        if all(_is_likelier(year_first, other) for other in (day_first, month_first)):
            return year_first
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


def _is_likelier(year_first: pl.Series, other: pl.Series) -> bool:
    """Read with the year last, `24-03-13` and the days after it would each be a year apart."""
    if year_first.count() != other.count() or not other.count():
        return year_first.count() > other.count()
    own, others = (
        times.dt.epoch("d").to_frame().select(pl.first().max() - pl.first().min()).item()
        for times in (year_first, other)
    )
    return bool(others >= 365 and own < others / 4)


def _tidy(text: pl.Series) -> pl.Series:
    steps = [
        (r"^(MON|TUE|WED|THU|FRI|SAT|SUN)[A-Z]*\.?,?\s*", ""),
        (r"^([A-Z]{3}) +(\d\d?) (\d\d:\d\d:\d\d(?: \S+)?) (\d{4})$", "$1 $2 $4 $3"),
        (r"^(\d{4})\s*[年년]\s*(\d\d?)\s*[月월]\s*(\d\d?)\s*[日일]\s*", "$1-$2-$3 "),
        (r"^(\d\d?)([A-Z]{3})(\d{4}):?", "$1 $2 $3 "),
        (r"^(\d{4})(\d\d)(\d\d) (\d\d?:)", "$1-$2-$3 $4"),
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
        f"{column.name} holds numbers such as {typical:g}, which are not times; give dates or epoch times, or "
        "their format with date_format (--date-format), such as '%y%m%d'."
    )
