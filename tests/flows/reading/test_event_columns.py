"""What each column of a table of trips or events is taken for, and which rows are there twice."""

import polars as pl
import pytest

from citycast import InputError, flows
from tests.flows.made_up import trips

TRIPS = trips(days=3)
CLEAN = flows.count(TRIPS)
started, ended, origin, destination = map(pl.col, TRIPS.columns)
row = pl.int_range(pl.len())


@pytest.mark.parametrize(
    "names",
    [
        "Departure,Return,Departure station id,Return station id",
        "STARTTIMEMS,ENDTIMEMS,STARTSTATIONNAME,ENDSTATIONNAME",
        "Rental date,Return date,Rental place,Return place",
        "DATE_FROM,DATE_UNTIL,START_RENTAL_ZONE,END_RENTAL_ZONE",
        "unlock_date,lock_date,station_unlock,station_lock",
        "Pick Up Time,Drop Off Time,Pick Up Zone,Drop Off Zone",
        "fecha_origen_recorrido,fecha_destino_recorrido,id_estacion_origen,id_estacion_destino",
    ],
)
def test_trips_roles_are_found_by_their_words(names):
    table = TRIPS.rename(dict(zip(TRIPS.columns, names.split(","), strict=True)))
    assert flows.count(table.with_columns(rental_id=row, passenger_count=2, trip_total=9.5)).equals(CLEAN)


@pytest.mark.parametrize(
    "names",
    [
        "Start Date,Start Time,End Date,End Time",
        "CheckoutDateLocal,CheckoutTimeLocal,ReturnDateLocal,ReturnTimeLocal",
        "Fecha_Retiro,Hora_Retiro,Fecha_Arribo,Hora_Arribo",
    ],
)
def test_each_end_may_have_a_date_and_a_time(names):
    parts = [end.dt.strftime(spelling) for end in (started, ended) for spelling in ("%F", "%T")]
    assert flows.count(TRIPS.select(origin, destination, **dict(zip(names.split(","), parts, strict=True)))).equals(
        CLEAN
    )


@pytest.mark.parametrize("when", [started, started.dt.truncate("1h")], ids=["exact", "by the hour"])
def test_incidental_numbers_do_not_make_events_counts(when):
    lat = 48.1 + row / 1e7
    events = TRIPS.select(
        ID=row, Date=when, Ward=row % 9, number_of_vehicles=row % 3, Location=pl.format("({}, 11.5123)", lat), count=1
    )
    found = flows.read(events)
    assert (found.features, len(found.areas), found.values.sum()) == (("events",), 1, len(TRIPS))


def test_x_and_y_in_degrees_are_not_metres():
    assert flows.count(TRIPS.select(time=started, x=11.5001 + row % 2 / 10, y=48.1234))["area"].n_unique() == 2


def saved(folder, *tables):
    for number, table in enumerate(tables):
        table.write_csv(folder / f"{number}.csv")
    return folder


@pytest.mark.parametrize("table", [TRIPS, TRIPS.with_columns(ride_id=row)], ids=["no ids", "ids"])
def test_overlapping_downloads_count_once(table, tmp_path, caplog):
    assert flows.count(saved(tmp_path, table[:900], table[600:])).equals(CLEAN)
    assert "Dropped 300 rows" in caplog.text


def test_ids_that_restart_in_each_file_are_different_trips(tmp_path):
    halves = [TRIPS.gather_every(2, first).with_columns(trip_id=row) for first in (0, 1)]
    halves[1] = halves[1].with_columns(pl.col("trip_id").reverse())
    assert flows.count(saved(tmp_path, *halves)).equals(CLEAN)


def test_identical_rows_of_one_file_are_different_trips_unless_they_share_an_id():
    assert flows.count(pl.concat([TRIPS] * 2))["outflow"].sum() == 2 * CLEAN["outflow"].sum()
    assert flows.count(pl.concat([TRIPS.with_columns(ride_id=row)] * 2)).equals(CLEAN)


def test_monthly_events_are_refused_by_name():
    events = TRIPS.select(area=origin, date=pl.date(2024, row % 12 + 1, 1))
    with pytest.raises(InputError, match="monthly"):
        flows.count(events, step="1d")


def test_a_blank_column_of_destinations_is_no_inflow_of_zero():
    assert flows.count(TRIPS.with_columns(end_station_id=pl.lit(None, str))).equals(CLEAN.drop("inflow"))


def test_dated_rows_with_an_incident_id_are_events():
    events = TRIPS.select(incident_id=row, date=started.dt.date(), district=origin, victims=row % 3)
    assert flows.read(events, step="1d").values.sum() == len(TRIPS)
