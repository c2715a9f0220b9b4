import polars as pl
import pytest

from citycast import InputError
from citycast.tables.values import parse_ids, parse_numbers


@pytest.mark.parametrize(
    ("texts", "numbers"),
    [
        (["1,5", " -2,25 ", "NA"], [1.5, -2.25, None]),
        (["1.234,5", "2"], [1234.5, 2]),
        (["1,234.5", "2,000"], [1234.5, 2000]),
        (["1 234", "1e3", "\u22122"], [1234, 1000, -2]),
    ],
)
def test_numbers_are_read_under_either_decimal_mark(texts, numbers):
    assert parse_numbers(pl.Series("n", texts)).to_list() == numbers


def test_a_comma_that_may_mark_thousands_is_asked_about_unless_the_values_are_small():
    with pytest.raises(InputError, match="'48,123'"):
        parse_numbers(pl.Series("n", ["48,123"]))
    assert parse_numbers(pl.Series("lat", ["48,123"]), grouped=False).to_list() == [48.123]


def test_a_column_of_words_is_refused():
    with pytest.raises(InputError, match="'north'"):
        parse_numbers(pl.Series("lat", ["north", "south", "east", "1"]))


def test_ids_keep_their_spelling():
    assert parse_ids(pl.Series(["007", " 7", "NA", ""])).to_list() == ["007", "7", "NA", None]
    assert parse_ids(pl.Series([7.0, float("nan")])).to_list() == ["7", None]
