"""Population tables as census offices lay them out, with made-up figures."""

import polars as pl
import pytest

from citycast import InputError
from citycast.people.analysis.population import read_population, with_choices
from citycast.space.zones import zones_from
from tests.people.made_up_zones import squares

RIGHT = [1200, 340, 56]
TRACTS = ["06001400100", "06001400200", "06001400300"]


def by(header, shares, ids="123"):
    """A row for each zone and label, with that share of the zone's residents."""
    rows = [f"{a},{label},{round(n * part)}" for a, n in zip(ids, RIGHT, strict=True) for label, part in shares.items()]
    return "\n".join([header, *rows])


def test_figures_in_thousands_are_people_all_the_same(tmp_path):
    text = "area,Population (thousands)\n1,1.2\n2,0.34\n3,0.056"
    assert residents(tmp_path, text, columns={"population": "Population (thousands)"}) == pytest.approx(RIGHT)


def residents(tmp_path, text, ids="123", columns=None, rows=None):
    (tmp_path / "census.csv").write_text(text + "\n", encoding="utf-8")
    zones = zones_from(squares(ids, names=["North", "Mid", "South"]), geographic=False)
    census = read_population(with_choices(tmp_path / "census.csv", columns, rows), zones)
    return [residents for _, residents in sorted(zip(census.keys, census.residents, strict=True))]


LAYOUTS = {
    "a row number": "OBJECTID,area,population\n1,3,56\n2,1,1200\n3,2,340",
    "a row number and padded ids": "OBJECTID,ward_no,population\n1,03,56\n2,01,1200\n3,02,340",
    "a row number called id": "id,community,population\n1,3,56\n2,1,1200\n3,2,340",
    "a row number and names": "FID,name,population\n1,South,56\n2,NORTH,1200\n3,Mid,340",
    "a count that could be ids": "schools,zone,population\n1,3,56\n2,1,1200\n3,2,340",
    "a total row": "area,population\nTotal,1596\n1,1200\n2,340\n3,56",
    "a repeated row": "area,population\n1,1200\n2,340\n3,56\n3,56",
    "years": by("area,year,population", {2019: 0.5, 2021: 1, 2020: 2, 2090: 3}),
    "dates": by("area,Stichtag,Einwohner", {"31.12.2021": 1, "31.12.2020": 2}),
    "sexes": by("area,sex,population", {"Male": 0.5, "Female": 0.5}),
    "sexes and their total": by("area,sex,population", {"M": 0.5, "F": 0.5, "Both sexes": 1}),
    "coded sexes and their total": by("area,sex,population", {0: 1, 1: 0.5, 2: 0.5}),
    "ages": by("area,age,population", {"under 15": 0.25, "15 to 64": 0.5, "65 and over": 0.25}),
    "single ages": by("area,age,population", {0: 0.25, 1: 0.25, 2: 0.25, 3: 0.25}),
    "ages, subtotals and a total": by("area,age,population", {"0-17": 0.2, "18+": 0.8, "65+": 0.1, "All ages": 1}),
    "eurostat": by(
        "geo,sex,age,TIME_PERIOD,OBS_VALUE",
        {
            f"{s},{a},{y}": (y - 2019) / 2 * (1 if s == "T" else 0.5) * part
            for s in "MFT"
            for y in (2020, 2021)
            for a, part in (("Y_LT65", 0.75), ("Y_GE65", 0.25))
        },
    ),
    "sexes by ages": by("area,sex,age,population", {f"{s},{a}": 0.25 for s in "MF" for a in ("0-39", "40+")}),
    "columns by year": "area,2019,2021,2090\n1,5,1200,9\n2,5,340,9\n3,5,56,9",
    "named columns by year": "area,POPESTIMATE2020,POPESTIMATE2021,BIRTHS2022\n1,5,1200,9\n2,5,340,9\n3,5,56,9",
    "columns by sex": "area,Male,Female,Total\n1,600,600,1200\n2,170,170,340\n3,28,28,56",
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_published_layout_needs_no_option(tmp_path, layout):
    assert residents(tmp_path, LAYOUTS[layout]) == RIGHT


@pytest.mark.parametrize("spell", [lambda geoid: geoid[1:], lambda geoid: f"1400000US{geoid}"])
@pytest.mark.parametrize("on_zones", [False, True])
def test_ids_match_however_they_are_padded(tmp_path, spell, on_zones):
    ours, theirs = (TRACTS, list(map(spell, TRACTS)))[:: -1 if on_zones else 1]
    assert residents(tmp_path, by("GEOID,state,population", {6: 1}, theirs), ours) == RIGHT


def test_a_second_header_of_labels_names_the_columns(tmp_path):
    rows = by("Geography,Margin of Error!!Total,Estimate!!Total", {12: 1}, [f"1400000US{tract}" for tract in TRACTS])
    assert residents(tmp_path, f"GEO_ID,B02001_001M,B02001_001E\n{rows}", TRACTS) == RIGHT


def test_the_year_that_is_taken_is_said_and_can_be_chosen(tmp_path, caplog):
    residents(tmp_path, LAYOUTS["years"])
    assert "latest, 2021" in caplog.text
    assert residents(tmp_path, LAYOUTS["years"], rows={"year": 2020}) == [2 * n for n in RIGHT]


@pytest.mark.parametrize(
    ("text", "advice", "choice"),
    [
        ("OBJECTID,code,population\n1,a,1200\n2,b,340\n3,c,56", "area=OBJECTID", {"columns": {"area": "OBJECTID"}}),
        ("ward,zone,population\n2,1,1200\n3,2,340\n1,3,56", "area=NAME", {"columns": {"area": "zone"}}),
        ("area,m,f\n1,600,600\n2,170,170\n3,28,28", "NAME+NAME", {"columns": {"population": "m+f"}}),
        (by("area,age,pop", {"0-17": 0.25, "18+": 0.75, "65+": 0.1}), "'age=VALUE'", {"rows": {"age": "0-17|18+"}}),
        (by("area,what,pop", {"homes": 0.5, "people": 1}), "'what=VALUE'", {"rows": {"what": "people"}}),
        (by("area,born,pop", {"here": 0.75, "abroad": 0.25}), "'*' all", {"rows": {"born": "*"}}),
        (by("area,date,pop", {"2021-01-01": 2, "2021-07-01": 1}), "'date=", {"rows": {"date": "2021-07-01"}}),
        ("area,pop\n1,1000\n1,200\n2,340\n3,56", "'area=*'", {"rows": {"area": "*"}}),
    ],
)
def test_a_refusal_names_an_option_that_gives_the_right_result(tmp_path, text, advice, choice):
    with pytest.raises(InputError) as refusal:
        residents(tmp_path, text)
    assert advice in str(refusal.value)
    assert residents(tmp_path, text, **choice) == RIGHT


def test_an_id_that_fits_two_zones_is_refused(tmp_path):
    with pytest.raises(InputError, match="'001' fits several zones"):
        residents(tmp_path, "area,population\n001,5\n2,7", ["01", "1", "2"])


def test_choices_need_a_table_and_its_own_values(tmp_path):
    with pytest.raises(InputError, match="are for a table"):
        with_choices(5000, {"area": "x"}, None)
    with pytest.raises(InputError, match="has '1999' in year; it holds '2019'"):
        residents(tmp_path, LAYOUTS["years"], rows={"year": 1999})


def test_a_layer_whose_zones_go_by_its_row_numbers_gives_its_own_population():
    layer = squares("1234", names="abcc").rename({"area": "OBJECTID"})
    layer = layer.with_columns(schools=pl.Series([2, 1, 2, 3]), population=pl.Series([10, 20, 30, 40]))
    assert read_population(layer, zones_from(layer, geographic=False)).residents.tolist() == [10, 20, 30, 40]


def test_the_polygons_of_one_zone_that_repeat_its_population_count_once():
    layer = squares("AAB").with_columns(population=pl.Series([70, 70, 5]), island=pl.Series([1, 2, 3]))
    assert read_population(layer, zones_from(layer, geographic=False)).residents.tolist() == [70, 5]
