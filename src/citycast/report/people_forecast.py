"""The page of the main job."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, timedelta

import polars as pl
from markupsafe import Markup

from citycast.people.analysis.city_tables import CityTables
from citycast.people.analysis.motif_shapes import MOST_PLACES
from citycast.report.charts import Line, bars, line_chart
from citycast.report.graphs import motif_cards
from citycast.report.maps import Atlas, area_map, flow_map
from citycast.report.parts import bullets, figures, note, number, page, section, side_by_side, table
from citycast.report.people_backtest import Findings, backtest_figure, backtest_section
from citycast.space.zones import Zones

TOP_FLOWS, TOP_MOTIFS = 8, 10
TITLE = "Where people will go"


@dataclass(frozen=True)
class Setting:
    zones: Zones
    start: date
    days: int
    model: str
    period: str
    """Of `od`, in words."""
    times: pl.Series
    """Of `trips`, withheld or not."""
    time_step: str
    backtest: Findings
    tested_zones: str
    """Those of the backtest, in words."""


def forecast_page(
    tables: CityTables,
    setting: Setting,
    headline: Sequence[tuple[str, str]],
    notes: Sequence[str],
    *,
    is_released: bool,
    banner: str | None = None,
) -> str:
    atlas = Atlas.of(setting.zones, tables.areas)
    absent = "none or withheld" if is_released else "none"
    present = "population" if "population" in tables.presence.columns else "people"
    whole = [f"All {setting.period}"] if setting.period.endswith("days") else None
    maps = side_by_side(
        section(
            "Flows",
            note(f"Trips per {setting.period} between {setting.zones.label}."),
            flow_map(atlas, tables.od, "trips", unit="trips", absent=absent, labels=whole, outflows=tables.outflows),
        ),
        section(
            "Presence",
            note("People in each zone, slot by slot."),
            area_map(atlas, tables.presence, present, unit="people", absent=absent),
        ),
    )
    return page(
        TITLE,
        _subtitle(setting),
        figures(*headline, *backtest_figure(setting.backtest)),
        maps,
        _trips(tables, setting, is_released),
        _motifs(tables),
        side_by_side(_distances(tables), _largest_flows(tables.od_totals, atlas, is_released)),
        backtest_section(setting.backtest, setting.tested_zones, setting.period),
        section("What was counted, filled, dropped and withheld", bullets(notes)),
        banner=banner,
    )


def withheld_page(reason: str) -> str:
    """For a panel so small that even its dates say something about a person."""
    return page(TITLE, "Nothing can be shared from this forecast.", section("Why", reason))


def _subtitle(setting: Setting) -> str:
    first, last = (
        f"{day:%A} {day.day} {day:%B %Y}" for day in (setting.start, setting.start + timedelta(setting.days - 1))
    )
    return f"A forecast for {first if setting.days == 1 else f'{first} to {last}'}, by the model {setting.model}."


def _trips(tables: CityTables, setting: Setting, is_released: bool) -> Markup:
    title, times = f"Trips by {setting.time_step}", setting.times.to_frame()

    def on_every_time(trips: pl.DataFrame) -> pl.DataFrame:
        # A day's last period lacks the moves across midnight, and would show as a dip.
        before_last = trips.filter(pl.col("time").dt.time() < setting.times.dt.time().max())
        return times.join(before_last, on="time", how="left", maintain_order="left")

    if tables.ahead.trips.is_empty():
        return section(
            title, note("Too few people travel at any one time to show." if is_released else "Nobody travels.")
        )
    rows = on_every_time(tables.ahead.trips)
    lines = [Line("Forecast, with its 80% interval", rows["time"], rows["trips"], rows["low"], rows["high"])]
    for _, week in tables.recent.trips.group_by("week", maintain_order=True):
        lines.append(Line("Recent weeks", setting.times, on_every_time(week)["trips"], style="faint"))
    gaps = ", and so are times at which too few people travel" if is_released else ""
    return section(
        title,
        line_chart(lines, unit=f"trips departing per {setting.time_step}"),
        note(
            "Recent weeks are the same weekdays as they were observed, scaled like the forecast. "
            f"The last {setting.time_step} of each day is left out{gaps}."
        ),
    )


def _motifs(tables: CityTables) -> Markup:
    recently = dict(tables.recent.motifs.select("motif", "share").iter_rows())
    is_drawn = pl.col("places") <= MOST_PLACES
    cards = [
        (motif, f"{share:.1%}", f"recently {recently[motif]:.1%}" if motif in recently else "")
        for motif, share in tables.ahead.motifs.filter(is_drawn).select("motif", "share").head(TOP_MOTIFS).iter_rows()
    ]
    explained = "Shares of people's days by their motif: a dot is a place, and an arrow is a trip made at least once."
    if (larger := float(tables.ahead.motifs.filter(~is_drawn)["share"].sum())) >= 0.01:
        explained += f" Days with over {MOST_PLACES} places, at least {larger:.0%} of all, are not drawn."
    return section("The shape of a day", note(explained if cards else "No motif is common enough."), motif_cards(cards))


def _distances(tables: CityTables) -> Markup:
    ends = ["over_km", "up_to_km"]
    rows = tables.ahead.distances.join(tables.recent.distances, on=ends, how="full", coalesce=True, nulls_equal=True)
    rows = rows.filter(pl.max_horizontal("share", "share_right") > 0).sort("up_to_km")
    labels = [_distance_label(*pair) for pair in rows.select(ends).iter_rows()]
    series = {"Forecast": rows["share"].to_list(), "Recently": rows["share_right"].to_list()}
    shown = {name: shares for name, shares in series.items() if any(shares)}
    return section(
        "Distance in a day",
        note("Shares of people's days, in straight lines between cells." if shown else "No distance is common enough."),
        bars(labels, shown, spell="{:.1%}".format, faint=["Recently"]) if shown else None,
    )


def _distance_label(over_km: float | None, up_to_km: float) -> str:
    if over_km is None:
        return "no trip"
    return f"over {over_km:g} km" if up_to_km == float("inf") else f"{over_km:g} to {up_to_km:g} km"


def _largest_flows(totals: pl.DataFrame, atlas: Atlas, is_released: bool) -> Markup:
    names = dict(atlas.areas.select("area", "name").iter_rows())
    between = totals.filter(pl.col("origin") != pl.col("destination")).select("origin", "destination", "trips")
    largest = between.sort("trips", "origin", "destination", descending=[True, False, False]).head(TOP_FLOWS)
    rows = [(names.get(start, start), names.get(end, end), number(trips)) for start, end, trips in largest.iter_rows()]
    over = (
        "Over the whole forecast, with the trips of withheld rows, and rounded."
        if is_released
        else "Over the whole forecast."
    )
    return section(
        "Largest flows between zones",
        note(over if rows else "There are none to show."),
        table(["From", "To", "Trips"], rows, text_columns=2) if rows else None,
    )
