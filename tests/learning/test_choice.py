import pytest

from citycast import InputError
from citycast.people.models import CATALOGUE, SIMPLE_RULES
from citycast.people.models.habit import Habit


class Own:
    def __init__(self, depth=1):
        self.depth = depth

    def fit(self, timelines, max_minutes):
        pass

    def predict(self, past, days):
        pass


class Variant(Habit):
    pass


@pytest.mark.parametrize(
    ("model", "expected"),
    [
        ("habit", ("habit", "habit", False, False)),
        (Habit, ("habit", "habit", False, False)),
        (Own, ("Own", "Own", False, True)),
        (f"{__name__}:Own", (f"{__name__}:Own", "Own", False, True)),
        (Own(), ("Own", "Own", True, False)),
    ],
)
def test_how_a_model_is_given_decides_its_label_and_whether_it_is_fitted(model, expected):
    chosen = CATALOGUE.choose(model)
    assert (chosen.label, chosen.name, chosen.is_made, chosen.needs_fitting) == expected


def test_a_saved_folder_is_made_and_its_path_is_not_in_its_name(tmp_path):
    Habit().save(tmp_path)
    for folder in (tmp_path, str(tmp_path)):
        chosen = CATALOGUE.choose(folder)
        assert (chosen.label, chosen.name, chosen.is_made) == (str(tmp_path), "habit", True)


def test_a_folder_called_like_a_built_in_model_does_not_hide_it(tmp_path, monkeypatch):
    (tmp_path / "habit").mkdir()
    monkeypatch.chdir(tmp_path)
    assert not CATALOGUE.choose("habit").is_made


@pytest.mark.parametrize(
    ("models", "labels"),
    [
        (Own, ["Own"]),
        ([Own(), Own()], ["Own", "Own 2"]),
        ([Own, Own], ["Own"]),
        ([Variant], ["Variant"]),
        ({"mine": "habit"}, ["mine"]),
    ],
)
def test_labels_are_distinct_and_the_simple_rules_follow(models, labels):
    chosen = CATALOGUE.labelled(models)
    assert list(chosen) == [each.label for each in chosen.values()] == [*labels, *SIMPLE_RULES]


@pytest.mark.parametrize(
    ("models", "options"),
    [([Own], {"depth": 3}), ([Own], {"Own": {"depth": 3}}), ([Own, "markov"], {"Own": {"depth": 3}})],
)
def test_options_reach_their_model(models, options):
    assert CATALOGUE.labelled(models, options)["Own"].model.depth == 3


@pytest.mark.parametrize(
    ("models", "options", "message"),
    [
        ([Own, "markov"], {"depth": 3}, "under its label"),
        ([Own, "markov"], {"Own": 3}, "give a mapping"),
        ([Own], {"width": 3}, "its options are: depth"),
        ([Own()], {"depth": 3}, "already made"),
    ],
)
def test_options_that_no_model_takes_are_refused(models, options, message):
    with pytest.raises(InputError, match=message):
        CATALOGUE.labelled(models, options)
