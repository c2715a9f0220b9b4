import numpy as np
from scipy.spatial import cKDTree

from citycast import simulate
from citycast.places.reading.classes import CLASSES
from citycast.space.distance import in_space


def metres(table):
    return in_space(table["lon"].to_numpy(), table["lat"].to_numpy(), True)


def test_places_depend_on_the_seed_and_have_every_class(small_city):
    first, again, other = (simulate.city(people=2, days=1, seed=seed) for seed in (1, 1, 2))
    assert first.places.equals(again.places) and first.listings.equals(again.listings)
    assert not first.places.equals(other.places)
    assert set(small_city.places["type"]) == set(CLASSES)


def test_errands_lead_to_places_and_homes_do_not(small_city):
    tree = cKDTree(metres(small_city.places))
    errands, homes = (tree.query(metres(small_city.stays.filter(activity=a)))[0] for a in ("errand", "home"))
    assert (errands < 100).mean() > 0.9 and (homes < 100).mean() < 0.3


def test_a_listing_lies_by_the_place_that_it_names(small_city):
    listed = small_city.listings.drop_nulls("place")
    assert np.median(np.linalg.norm(metres(listed) - metres(small_city.places[listed["place"]]), axis=1)) < 30
    assert len(listed) < len(small_city.listings)
