import polars as pl
import pytest

from citycast import InputError
from citycast.tables.values import parse_counts, parse_ids, parse_numbers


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


@pytest.mark.parametrize(
    ("texts", "numbers"),
    [
        (["988", "1.752", "k.A."], [988, 1752, None]),
        (["8,400", "1,234,567"], [8400, 1234567]),
        (["1.234.567", "1.752"], [1234567, 1752]),
        (["1.752", "0.5", "12"], [1.752, 0.5, 12]),
        (["1.752", "1234"], [1.752, 1234]),
        (["7", "8", "9", "closed", "closed", "closed", "1"], [7, 8, 9, None, None, None, 1]),
    ],
)
def test_counts_are_whole_unless_a_value_says_otherwise(texts, numbers):
    assert parse_counts([pl.Series("n", texts)])[0].to_list() == numbers


def test_one_column_settles_the_marks_of_another():
    with pytest.raises(InputError, match="thousands or decimals"):
        parse_counts([pl.Series("a", ["1.752"])])
    assert parse_counts([pl.Series("a", ["1.752"]), pl.Series("b", ["7"])])[0].to_list() == [1752]
