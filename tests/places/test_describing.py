import polars as pl
import pytest

from citycast import InputError
from citycast.flows.reading.areas import read_areas
from citycast.places.describing import describe
from citycast.places.reading.classes import CLASSES
from citycast.space.zones import zones_from


@pytest.mark.parametrize("zones", ["500m", "h3:8", "districts"])
def test_counts_equal_a_plain_tally_and_flows_reads_them(small_city, zones):
    zones, places = small_city.districts if zones == "districts" else zones, small_city.places
    zoning = zones_from(zones)
    tally = places.with_columns(zoning.ids(zoning.keys_at(places["lon"].to_numpy(), places["lat"].to_numpy())))
    areas = describe(places, zones=zones)
    counts = areas.unpivot(CLASSES, index="area").filter(pl.col("value") > 0)
    assert set(counts.rows()) == set(tally.filter(pl.col("area") != "outside").group_by("area", "type").len().rows())
    assert read_areas(areas).columns == ["area", "name", "lat", "lon", "description"]


def test_the_sentence_gives_the_commonest_types_first(caplog):
    types = ["Education", "sustenance", "Sustenance", None, "sustenance"]
    areas = describe(pl.DataFrame({"name": "A", "x": [1, 2, 3, 4, None], "y": 200, "type": types}))
    assert areas["description"].item() == (
        "This area has 4 known places: 2 for food and drink, 1 for education and 1 other."
    )
    assert "Left out 1 place in no zone" in caplog.text


def test_own_types_get_columns_that_cannot_hide_ours():
    types = ["name", "name", *(f"type {number:02}" for number in range(60))]
    areas = describe(pl.DataFrame({"name": "A", "x": 500, "y": 500, "type": types}))
    assert areas.select("name", "name places", "other", "places").row(0) == ("x 500, y 500", 2, 11, 62)


def test_every_polygon_gets_a_row_unless_all_are_empty(small_city):
    areas = describe(small_city.places[:1].drop("type"), zones=small_city.districts)
    assert sorted(set(areas["description"])) == ["This area has 1 known place.", "This area has no known places."]
    with pytest.raises(InputError, match="None of the places"):
        describe(small_city.places.with_columns(lat=10.0), zones=small_city.districts)
