import numpy as np
import polars as pl
import pytest

from citycast import InputError, people
from citycast.people.models.amenities import Amenities
from citycast.people.models.routine.city import CityProfile
from citycast.places.describing import describe
from citycast.tables.output import write_table


@pytest.fixture(scope="module")
def cells(small_city):
    return describe(small_city.places, zones="1km")


def test_a_csv_gives_each_cells_counts(small_timelines, cells, tmp_path):
    write_table(cells.reverse(), tmp_path / "cells.csv")
    found = Amenities.read(tmp_path / "cells.csv", small_timelines).of(
        np.append(cells["area"].cast(pl.Int64), [1, 10**15])
    )
    assert found[:, 0].tolist() == [*cells["places"], 0, 0]


def test_other_zones_raw_places_and_another_city_are_refused(small_timelines, small_city):
    for table, message in (
        (describe(small_city.places, zones="500m"), "zones='1000m'"),
        (describe(small_city.places, zones=small_city.districts), "not these 1000 m cells"),
        (small_city.places, "not counts for each cell"),
        (describe(small_city.places.with_columns(pl.col("lat") - 5)), "places of this city"),
    ):
        with pytest.raises(InputError, match=message):
            people.fit(small_timelines, places=table)


def test_quiet_cells_pull_by_their_places_and_busy_ones_as_before(small_timelines, cells):
    amenities = Amenities.read(cells, small_timelines)
    plain, informed = CityProfile.of(small_timelines), CityProfile.of(small_timelines, amenities)
    is_busy = np.isin(informed.cells, plain.cells)
    np.testing.assert_array_equal(informed.pull[is_busy], plain.pull)
    assert set(informed.cells[~is_busy]) <= set(amenities.cells)
    assert np.corrcoef(informed.pull[~is_busy], amenities.of(informed.cells[~is_busy])[:, 0])[0, 1] > 0.7


@pytest.mark.parametrize("options", [{"max_minutes": 0}, {"model": "mstdp", "max_steps": 3, "draws": 1}])
def test_places_change_a_model_which_is_saved_with_them(small_timelines, cells, tmp_path, options):
    few = small_timelines.at_most(12 if "model" in options else 60)
    plain, informed = people.fit(few, **options), people.fit(few, places=cells, **options)
    informed.save(tmp_path)
    ours, again, without = (people.forecast(few, days=3, model=model) for model in (informed, tmp_path, plain))
    np.testing.assert_array_equal(ours.sample_cells(0), again.sample_cells(0))
    if "model" in options:
        assert not people.load(tmp_path).fitted.places.equal(plain.fitted.places)
    else:
        assert (ours.sample_cells(0) != without.sample_cells(0)).any()
