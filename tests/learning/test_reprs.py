import pytest

from citycast import places
from citycast.flows.models import CATALOGUE as FLOWS
from citycast.people.models import CATALOGUE as PEOPLE


@pytest.mark.parametrize(
    ("catalogue", "name", "shown"),
    [
        (PEOPLE, "routine", "Routine(pretrained, ready to forecast)"),
        (PEOPLE, "habit", "Habit(a simple rule, ready to forecast)"),
        (PEOPLE, "mstdp-g", "Mstdp(mstdp-g, not fitted)"),
        (FLOWS, "analog", "Analog(pretrained, ready to forecast)"),
        (FLOWS, "last-week", "LastWeek(a simple rule, ready to forecast)"),
        (FLOWS, "urbangpt-encoder", "UrbanGPT(the encoder alone, ready to forecast)"),
    ],
)
def test_a_model_says_what_it_is_and_whether_it_can_forecast(catalogue, name, shown):
    assert repr(catalogue.choose(name).model) == shown


def test_a_model_of_places_names_its_backbone_and_trained_parts():
    model = places.Model("spabert", {"backbone": "some/model"})
    assert repr(model) == "Model(spabert on some/model; untrained)"
    assert repr(model.with_part("typing", {"weight": None})) == "Model(spabert on some/model; trained parts: typing)"
