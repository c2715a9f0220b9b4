"""The names, import paths and keywords that the released manual shows. Add to these lists, and never take from them."""

import inspect
import pkgutil
import re
from typing import get_args, get_type_hints

import pytest

from citycast import InputError, flows, people

TIMES = "tz date_format columns"
COUNTS = f"areas zones step by features country subject {TIMES}"
MSTDP = "preset heads duration_weight zones places learning_rate max_steps draws checkpoint seed"
URBANGPT = "backbone lora_rank context pretrained pretraining_steps tuning_steps bfloat16"
DISEASE = "r0 latent_days infectious_days seed_cases"
MATCHING = "method min_score max_distance_m by_layout max_encoded model left_columns right_columns"

CALLS = {
    # What may be given by position, in order, and then what may be given by name.
    "people.stays": ("pings", f"radius_m min_minutes {TIMES}"),
    "people.home_and_work": ("pings", f"radius_m min_minutes {TIMES}"),
    "people.timelines": ("records", f"cell_m slot_minutes country {TIMES}"),
    "people.fit": ("timelines", f"model max_minutes {MSTDP}"),
    "people.forecast": ("timelines", "days model start"),
    "people.evaluate": ("timelines", "models max_minutes zones"),
    "people.od": ("subject zones", "period population samples"),
    "people.presence": ("subject zones", "population samples zeros"),
    "people.motifs": ("subject", "samples"),
    "people.distances": ("subject", "samples"),
    "people.departures": ("subject", "samples"),
    "people.od_matrix": ("flows", ""),
    "people.od_scores": ("truth guess", ""),
    "people.release": ("table", "min_people rounded"),
    "people.epidemic": ("subject zones", f"population days {DISEASE} scenarios mixing runs samples stochastic seed"),
    "people.Scenario": ("", "cut_contacts close_zones first_day last_day"),
    "people.Forecast.sample": ("self seed", ""),
    "people.Epidemic.errors": ("self truth", ""),
    "flows.count": ("trips zones step", f"by {TIMES}"),
    "flows.read": ("source", COUNTS),
    "flows.forecast": ("counts horizon areas model start", f"max_age scheduler {COUNTS}"),
    "flows.fit": ("counts model", f"horizon max_minutes options {COUNTS}"),
    "flows.evaluate": (
        "counts models",
        f"horizon history origins test_share protocol held_out train max_minutes {COUNTS}",
    ),
    "flows.Prediction": ("mean q10 q50 q90 p_any", ""),
    "places.classify": ("table", "model neighbours columns"),
    "places.embed": ("table", "model neighbours columns"),
    "places.describe": ("table", "zones columns"),
    "places.match": ("left right", f"top_k {MATCHING}"),
    "places.geoparse": ("texts gazetteer spans method", "near top_k zones model columns scheduler"),
    "places.fit": ("table model", "mentions gazetteer backbone max_minutes max_steps seed columns"),
    "places.evaluate": ("table", f"right truth hidden neighbours gazetteer near {MATCHING}"),
    "simulate.city": ("", "people days seed"),
    "space.zones.zones_from": ("", "columns"),
    "jobs.people_forecast.forecast_people": ("records out reading", "days scheduler"),
}
MEMBERS = {
    "": "InputError",
    "people": "load",
    "people.Timelines": "cells observed people first_day grid homes slots before take to_frame",
    "people.Forecast": "best sample to_yjmob",
    "people.Epidemic": "summary curves by_zone errors",
    "people.Model": "fit predict",
    "people.Prediction": "best sample",
    "people.models.mstdp.settings": "Settings",
    "flows": "load",
    "flows.Counts": "values areas features clock country subject",
    "flows.clock.Clock": "steps_a_day time_of",
    "flows.Model": "fit predict",
    "places": "load",
    "places.Model": "save",
    "simulate.City": "pings stays trips places listings districts",
    "space.grid.Grid": "centres",
}


def named(path):
    return pkgutil.resolve_name(f"citycast.{path}".rstrip("."))


def keywords_of(function):
    names = set(inspect.signature(function).parameters)
    if group := inspect.getfullargspec(function).varkw:
        names |= get_args(get_type_hints(function)[group])[0].__annotations__.keys()
    return names


@pytest.mark.parametrize("path", CALLS)
def test_a_call_takes_what_it_took(path):
    function, (in_order, by_name) = named(path), map(str.split, CALLS[path])
    positional = [p.name for p in inspect.signature(function).parameters.values() if p.kind is p.POSITIONAL_OR_KEYWORD]
    assert positional[: len(in_order)] == in_order
    assert set(by_name) - keywords_of(function) == set()


@pytest.mark.parametrize("path", MEMBERS)
def test_a_name_is_where_it_was(path):
    owner = named(path)
    assert set(MEMBERS[path].split()) - {*dir(owner), *getattr(owner, "__dataclass_fields__", ())} == set()


@pytest.mark.parametrize("path", ["space.zones.zones_from", "jobs.people_forecast.forecast_people"])
def test_an_import_path_is_the_codes_own_home(path):
    assert f"{named(path).__module__}.{named(path).__name__}" == f"citycast.{path}"


@pytest.mark.parametrize(
    ("part", "model", "options"), [(people, "mstdp", MSTDP), (flows, "urbangpt", URBANGPT)], ids=["mstdp", "urbangpt"]
)
def test_a_model_takes_the_options_that_it_took(part, model, options):
    with pytest.raises(InputError, match="its options are") as refusal:
        part.models.CATALOGUE.choose(model, {"colour": "red"})
    assert set(options.split()) <= set(re.findall(r"\w+", str(refusal.value).split("its options are")[1]))


def test_zones_write_their_own_outlines(tmp_path):
    zones = named("space.zones.zones_from")(named("simulate.city")(people=1, days=1).districts)
    zones.write_geojson(zones.listed, tmp_path / "zones.geojson")
    assert (tmp_path / "zones.geojson").read_text().count('"Feature"') == len(zones.listed) > 0
