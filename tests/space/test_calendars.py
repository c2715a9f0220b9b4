from datetime import date

import numpy as np
import pytest

from citycast import InputError
from citycast.space.calendars import country_of, is_holiday, weekend_of, zone_at


def test_a_few_far_fixes_do_not_decide_the_zone():
    assert zone_at(np.array([35.7, 0, 0, 0, 48.1, 48.2]), np.array([139.7, 0, 0, 0, 11.5, 11.6])) == "Europe/Berlin"


def test_holidays_and_weekends_go_by_the_country():
    assert country_of("Europe/Berlin") == "DE"
    assert is_holiday("de-BY", [date(2024, 1, 6), date(2024, 1, 8)]).tolist() == [True, False]
    assert (weekend_of("EG"), weekend_of(None)) == ([4, 5], [5, 6])
    with pytest.raises(InputError, match="ATLANTIS"):
        weekend_of("Atlantis")
