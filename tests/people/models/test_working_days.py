from dataclasses import replace
from datetime import date

from citycast.people.models.routine.features import calendar_of


def test_people_work_on_a_sunday_that_makes_up_for_a_holiday(small_timelines):
    friday = replace(small_timelines.before(1), first_day=date(2024, 9, 27), country="CN")
    assert friday.days_off(4).tolist() == [False, True, False, False, True]
    assert calendar_of(friday, 3).tolist() == [[4, 0, 0], [5, 1, 0], [0, 0, 0], [0, 0, 0], [6, 1, 1]]
