import json
import re
from datetime import date, datetime

import numpy as np
import polars as pl
import pytest
import shapely

from citycast.report.charts import Line, bars, line_chart
from citycast.report.maps import Atlas, area_map, flow_map
from citycast.report.parts import figures, number, page, percent, section, table, write_page
from citycast.space.zones import zones_from
from tests.report.browser import opened

HOSTILE = "</script><script>console.log(1)</script><img src=x>"
NOON = datetime(2024, 3, 4, 12)


def data_of(part):
    return json.loads(re.search(r'<script type="application/json">(.*?)</script>', part)[1])


def test_users_text_stays_text_and_the_script_draws_the_map(tmp_path):
    shapes = [shapely.box(11 + k, 48, 12 + k, 49).wkt for k in range(2)]
    zones = zones_from(pl.DataFrame({"area": [HOSTILE, "=1+1"], "geometry": shapes}))
    flows = pl.DataFrame({"origin": [HOSTILE], "destination": ["=1+1"], "time": [NOON], "trips": [20.0]})
    drawn = flow_map(Atlas.of(zones, flows["origin"]), flows, "trips", unit=HOSTILE)
    chart = line_chart([Line(HOSTILE, [1, 2], [3, 4]), Line("b", [1], [None])], unit=HOSTILE)
    parts = section(HOSTILE, HOSTILE, drawn, chart, table([HOSTILE], [[HOSTILE]]), bars([HOSTILE], {HOSTILE: [1]}))
    write_page(page(HOSTILE, HOSTILE, figures((HOSTILE, HOSTILE)), parts), tmp_path / "page.html")
    shown = opened(tmp_path / "page.html")
    assert re.search(r'<g class="links"><path d="M[\d., -]+Z"', shown)
    assert data_of(drawn)["names"] == [HOSTILE, "=1+1"]


USER = """<script>
const slider = document.querySelector("input");
const point = (target) => target.dispatchEvent(new PointerEvent("pointermove", {bubbles: true}));
const seen = [];
slider.value = 1;
slider.dispatchEvent(new Event("input"));
document.querySelector(".zoom button").click();
for (const target of [".areas circle", ".plot"]) {
  point(document.querySelector(target));
  seen.push(document.getElementById("tip").textContent);
}
document.title = [document.querySelector("output").textContent, ...seen].join("|").replaceAll("\\n", "/");
</script>"""


def test_the_slider_zoom_and_tips_answer_a_user(tmp_path):
    areas = pl.DataFrame({"area": ["a", "b"], "name": ["<b>", "B"], "x": [0.0, 5000], "y": 0.0})
    values = pl.DataFrame({"area": "a", "time": [NOON, NOON.replace(hour=13)], "people": [5000, 1234]})
    chart = line_chart([Line("trips", [1, 2], [30, 40], [20, 30], [45, 50])], unit="trips")
    html = page("a", "b", area_map(Atlas(areas), values, "people", unit="people"), chart)
    write_page(re.sub("'sha256-.*?'", "'unsafe-inline'", html) + USER, tmp_path / "page.html")
    shown = opened(tmp_path / "page.html")
    assert "<title>Mon 4 Mar 13:00|&lt;b&gt;/1,234 people|1/trips: 30 (20 to 45)</title>" in shown
    assert re.search('<svg viewBox="(.*?)"', shown)[1] == "1000 500 2000 1000"


def test_the_browser_check_notices_a_request(tmp_path):
    write_page(page("a", "b").replace("<main>", "<main><img src=missing.png>"), tmp_path / "page.html")
    with pytest.raises(AssertionError, match="CONSOLE"):
        opened(tmp_path / "page.html")


def test_a_line_is_scaled_from_zero_and_broken_at_gaps():
    chart = line_chart([Line("a", [date(2024, 3, day) for day in range(4, 9)], [10, 5, None, 0, 10])], unit="trips")
    assert 'd="M0.0,0 250.0,500h0M750.0,1000 1000.0,0h0"' in chart
    assert data_of(chart)["labels"][0] == "Mon 4 Mar"


def test_a_far_away_area_does_not_shrink_the_city():
    areas = pl.DataFrame({"area": list("abcd"), "x": [0.0, 1000, 2000, 500_000], "y": 0.0})
    values = areas.with_columns(time=NOON, people=np.array([900, 800, 700, 1]))
    left, _, right, far = (x for x, _ in data_of(area_map(Atlas(areas), values, "people", unit="people"))["centres"])
    assert right - left > 3000 < far


def test_a_map_of_a_large_city_stays_small():
    zones, generator = zones_from("1km", geographic=False), np.random.default_rng(0)
    ids = zones.ids(zones.keys_at(*generator.uniform(0, 80_000, (2, 6000)))).unique()
    times = pl.datetime_range(NOON, datetime(2024, 3, 11), "1h", eager=True)
    values = ids.to_frame().join(times.to_frame("time"), how="cross")
    values = values.with_columns(people=generator.uniform(16, 5000, len(values)))
    drawn = area_map(Atlas.of(zones, ids), values, "people", unit="people")
    assert len(drawn) < 1_700_000
    assert "busiest of" in drawn


def test_numbers_are_spelled_for_reading():
    assert [number(value) for value in (12345.6, 99.96, 2.345, 0, None)] == ["12,346", "100", "2.35", "0", "\u2013"]
    assert [percent(share) for share in (0, 0.002, 0.5, 0.999, 1)] == ["0%", "under 1%", "50%", "over 99%", "100%"]
