"""Everyone's days as one array."""

from collections.abc import Iterable, Iterator, Sequence, Set
from dataclasses import dataclass, field, replace
from datetime import date, datetime, time, timedelta
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from citycast.arrays import Array
from citycast.display import html_summary
from citycast.errors import InputError
from citycast.messages import counted
from citycast.people.reading.adapters import Exporter
from citycast.people.slots.gaps import filled, sleeping_cells
from citycast.rng import text_keys
from citycast.space.calendars import in_zone, is_day_off, is_holiday
from citycast.space.grid import NO_CELL, Grid
from citycast.tables.columns import listed
from citycast.tables.summary import Summary
from citycast.tables.times import parse_times
from citycast.tables.values import parse_ids


@dataclass(frozen=True, eq=False, repr=False)
class Timelines:
    """Days and slots follow the local wall clock, so that every day has the same slots."""

    people: pl.Series
    """Ids as text, sorted."""
    first_day: date
    cells: Array
    """int64 [person, day, slot] ids of `grid`, gaps filled. `NO_CELL` (-1) on days when the person was not seen."""
    observed: Array
    """bool [person, day, slot]. Only these slots are truth."""
    grid: Grid
    sightings: pl.DataFrame
    """`person` (a position in `people`), `cell`, `slots` observed, and `x`, `y`: the person's main spot in the cell."""
    covered_days: int
    """The well-covered data ends after this many days; any later ones hold only stragglers."""
    cut_off: tuple[int, int] | None = None
    """The day and slot at which the data stops, where that is in mid-day. Gaps from there on are not filled."""
    tz: str | None = None
    country: str | None = None
    """Whose public holidays apply."""
    summary: Summary = field(default_factory=Summary)
    exporter: Exporter | None = None
    """Writes a forecast back in the records' own layout, where that is a particular data set's."""

    def __repr__(self) -> str:
        return (
            f"Timelines({counted(len(self.people), 'person', 'people')}, {counted(self.days, 'day')} "
            f"from {self.first_day}, {self.slot_minutes}-minute slots, {self.grid.cell_m:g} m cells, "
            f"{self.observed.mean():.0%} observed)"
        )

    def _repr_html_(self) -> str:
        facts = {
            "People": f"{len(self.people):,}",
            "Days": f"{self.days:,}, from {self.first_day} to {self.date_of(self.days - 1)}",
            "Grid": f"{self.grid.cell_m:g} m cells and {self.slot_minutes}-minute slots",
            "Observed": f"{self.observed.mean():.0%} of the slots",
            "Times": self.tz or "local wall clock",
        }
        return html_summary("Timelines", facts, self.take(slice(1)).to_frame().head())

    @property
    def days(self) -> int:
        return int(self.cells.shape[1])

    @property
    def slots(self) -> int:
        """In a day."""
        return int(self.cells.shape[2])

    @property
    def slot_minutes(self) -> int:
        return 1440 // self.slots

    @cached_property
    def whole(self) -> Array:
        """bool [person, day]: every slot has a cell. Trips are counted on these days alone."""
        return np.asarray((self.cells != NO_CELL).all(2))

    @cached_property
    def homes(self) -> Array:
        """[person] the cell where each sleeps."""
        return sleeping_cells(self.cells, self.observed)

    def date_of(self, day: int) -> date:
        return self.first_day + timedelta(days=int(day))

    def day_starting(self, start: date | str) -> int | None:
        """The number of the day that begins then, `first_day` being 0. None if that is not a local midnight."""
        moments = parse_times(pl.Series("start", [start]))
        if self.tz and moments.dtype != pl.Datetime("us"):
            moment = in_zone(moments, self.tz)[0]
        else:
            moment = start if isinstance(start, datetime) else moments[0]
        return None if moment is None or moment.time() != time() else int((moment.date() - self.first_day).days)

    def dates(self, ahead: int = 0) -> Array:
        """datetime64 [days + ahead]."""
        return np.datetime64(self.first_day) + np.arange(self.days + ahead)

    def weekdays(self, ahead: int = 0) -> Array:
        """[days + ahead], Monday being 0."""
        return (np.arange(self.days + ahead) + self.first_day.weekday()) % 7

    def holidays(self, ahead: int = 0) -> Array:
        """bool [days + ahead]."""
        return is_holiday(self.country, self.dates(ahead))

    def days_off(self, ahead: int = 0) -> Array:
        """bool [days + ahead]: the days that are not working days in the country."""
        return is_day_off(self.country, self.dates(ahead))

    def seen_before(self, day: int) -> Array:
        """bool [person]: has a history to be forecast from on that day."""
        return np.asarray(self.observed[:, :day].any((1, 2)))

    @property
    def uncut_days(self) -> int:
        """How many days come before the one in which the data stops, or all of them."""
        return self.cut_off[0] if self.cut_off else self.days

    def before(self, day: int | date | str) -> Self:
        """The first `day` days, or those before a date such as `"2024-05-13"`, as they were known then.

        Gaps are filled anew, so that nothing later shows through.
        """
        if isinstance(day, date | str | np.datetime64):
            day = self._day_within(day)
        elif isinstance(day, bool) or not isinstance(day, int | np.integer) or day < 0:
            raise InputError(f"day is {day!r}; give a whole number of days, or a date such as '{self.date_of(1)}'.")
        if day == self.days:
            return self if day == self.covered_days else replace(self, covered_days=day)
        padding = ((0, 0), (0, max(day - self.days, 0)), (0, 0))
        cells = np.pad(self.cells[:, :day], padding, constant_values=NO_CELL)
        observed = np.pad(self.observed[:, :day], padding)
        cut_off = self.cut_off if self.cut_off and self.cut_off[0] < day else None
        return replace(self, cells=cells, observed=observed, covered_days=day, cut_off=cut_off).refilled()

    def _day_within(self, when: date | str | np.datetime64) -> int:
        wanted = f"give a date from '{self.date_of(1)}' to '{self.date_of(self.days)}'"
        try:
            day = self.day_starting(str(when) if isinstance(when, np.datetime64) else when)
        except InputError as error:
            raise InputError(f"day is {str(when)!r}; {wanted}.") from error
        if day is None or not 1 <= day <= self.days:
            raise InputError(f"day is {str(when)!r}; {wanted}, with no time of day.")
        return day

    def refilled(self) -> Self:
        """With the gaps filled from the slots that `observed` marks."""
        return replace(self, cells=filled(self.cells, self.observed, self.grid)).cut_at(self.cut_off)

    def cut_at(self, cut_off: tuple[int, int] | None) -> Self:
        """With that `cut_off`. The gaps after it are emptied in place."""
        if cut_off:
            day, slot = cut_off
            self.cells[:, day, slot:][~self.observed[:, day, slot:]] = NO_CELL
        return replace(self, cut_off=cut_off)

    def take(self, chosen: str | int | Iterable[str] | Iterable[int] | Iterable[bool] | slice) -> Self:
        """Some of the people, by their ids, or by a boolean mask or a slice of `people`.

        A number is an id, so `take([7, 12])` is `take(["7", "12"])`. The result is always in the order of `people`,
        whatever the order of `chosen`, and holds each person once.
        """
        if isinstance(chosen, slice):
            return self.at_positions(chosen)
        given = np.atleast_1d(np.asarray(list(chosen) if isinstance(chosen, Set | Iterator) else chosen))
        if given.dtype != bool:
            return self.at_positions(self._mask_of(given))
        if given.shape != (len(self.people),):
            raise InputError(
                f"The mask's shape is {given.shape}; give one value a person, {len(self.people):,} in all."
            )
        return self.at_positions(given)

    def _mask_of(self, given: Array) -> Array:
        ids = parse_ids(pl.Series(given.ravel() if given.dtype.kind == "f" else list(map(str, given.ravel()))))
        if unknown := ids.filter(~ids.is_in(self.people.implode()).fill_null(False)).fill_null("").to_list():
            raise InputError(f"Nobody has the id {listed(unknown)}; give ids such as {self.people[0]!r}.")
        return self.people.is_in(ids.implode()).to_numpy()

    def at_positions(self, positions: Array | Sequence[int] | slice) -> Self:
        """Some of the people, by their positions in `people`, counted from 0. They stay in the order of `people`."""
        kept = np.unique(np.arange(len(self.people))[positions])
        if len(kept) == len(self.people):
            return self
        position = np.full(len(self.people), -1)
        position[kept] = np.arange(len(kept))
        sightings = self.sightings.with_columns(person=position[self.sightings["person"].to_numpy()])
        return replace(
            self,
            people=self.people.gather(kept),
            cells=self.cells[kept],
            observed=self.observed[kept],
            sightings=sightings.filter(pl.col("person") >= 0),
        )

    def at_most(self, count: int) -> Self:
        """A sample of the people, chosen by their ids alone."""
        return self.at_positions(np.argsort(self.keys)[:count])

    @cached_property
    def keys(self) -> Array:
        """[person] keys for `citycast.rng`."""
        return text_keys(self.people)

    @cached_property
    def spots_by_cell(self) -> pl.DataFrame:
        """`cell`, `x`, `y` of the sightings, by cell and person."""
        return self.sightings.select("cell", "x", "y").sort("cell", maintain_order=True)

    def to_frame(self) -> pl.DataFrame:
        """`person`, `time`, `cell`, `lat`, `lon` (or `x`, `y`) and `observed`, for each slot that has a cell."""
        return self.slot_table(self.cells, 0, observed=self.observed)

    def slot_table(self, cells: Array, first_day: int, **columns: Array) -> pl.DataFrame:
        """A row for each slot of `cells` [person, day, slot] that has one, from the timelines' day `first_day`."""
        rows = np.flatnonzero(cells != NO_CELL)
        person, slot = np.divmod(rows, cells.shape[1] * self.slots)
        midnight = np.datetime64(datetime.combine(self.date_of(first_day), time()), "us")
        table = pl.DataFrame(
            {
                "person": self.people.gather(person),
                "time": midnight + slot * np.timedelta64(self.slot_minutes, "m"),
                "cell": cells.reshape(-1)[rows],
            }
        )
        distinct = table["cell"].unique().to_numpy()
        centres = pl.DataFrame({"cell": distinct, **self.grid.positions(distinct)})
        table = table.join(centres, on="cell", how="left", maintain_order="left")
        return table.with_columns(**{name: values.reshape(-1)[rows] for name, values in columns.items()})


def joined(groups: Sequence[Timelines]) -> Timelines:
    """Groups of other people on the same days, in the order of their ids."""
    if len(groups) == 1:
        return groups[0]
    firsts = np.cumsum([0, *(len(group.people) for group in groups[:-1])])
    sightings = (g.sightings.with_columns(pl.col("person") + first) for g, first in zip(groups, firsts, strict=True))
    return replace(
        groups[0],
        people=pl.concat(group.people for group in groups),
        cells=np.concatenate([group.cells for group in groups]),
        observed=np.concatenate([group.observed for group in groups]),
        sightings=pl.concat(sightings, rechunk=True),
    )
