import numpy as np
import polars as pl
import pytest

from citycast import people
from citycast.people.models.mstdp import vocabulary
from citycast.people.models.mstdp.chains import ABSENT
from citycast.people.models.mstdp.graph import Graph
from citycast.people.models.mstdp.windows import DayCorpus, latest_weeks
from tests.people.made_up import AT_HOME, AT_WORK, diary, letters

FAR_OUT = "A" * 6 + "D" * 4 + "J" * 10 + "A" * 4
UNSEEN = "." * 24


def graph_of(*days, zone_of=None, **grid):
    corpus = DayCorpus.of(people.timelines(diary(*days), **grid))
    return Graph.of(corpus.training_tokens, corpus.vocabulary, zone_of)


def hourly_trips(level):
    edge, hour = np.nonzero(level.trips)
    return {(*level.flows[:, e].tolist(), h): level.trips[e, h] for e, h in zip(edge, hour, strict=True)}


def test_the_graph_of_a_hand_made_week():
    graph = graph_of(AT_WORK, AT_WORK, FAR_OUT, AT_HOME, AT_HOME)
    a, c, d, j = range(4)
    assert graph.area_of.tolist() == [0, 0, 0, 1]
    assert set(map(tuple, graph.cells.adjacent.T.tolist())) == {(a, c), (c, a), (c, d), (d, c)}
    assert hourly_trips(graph.cells) == {(a, c, 8): 2, (c, a, 16): 2, (a, d, 5): 1, (d, j, 9): 1, (j, a, 19): 1}
    assert hourly_trips(graph.areas) == {(0, 1, 9): 1, (1, 0, 19): 1}
    assert graph.cells.population[:, 12].tolist() == [0.25, 0.5, 0, 0.25]
    assert graph.areas.population[:, 12].tolist() == [0.75, 0.25]
    assert graph.areas.adjacent.size == 0


def test_flows_are_hourly_whatever_the_slots():
    assert hourly_trips(graph_of(AT_WORK, AT_WORK, AT_WORK, slot_minutes=30).cells) == {(0, 1, 8): 2, (1, 0, 16): 2}


def test_zones_are_the_areas_and_blocks_take_the_cells_outside_them():
    graph = graph_of(AT_WORK, FAR_OUT, AT_HOME, zone_of=np.array([5, 0, 0, -1]))
    assert graph.area_of.tolist() == [0, 1, 1, 2]
    assert graph.areas.adjacent.T.tolist() == [[0, 1], [1, 0]]


def test_validation_days_add_nothing_to_the_graph():
    plain, changed = (graph_of(*[AT_WORK] * 6, last).to_arrays() for last in (AT_HOME, FAR_OUT))
    assert all(np.array_equal(plain[name], changed[name]) for name in plain)


def test_adjacency_on_the_globe_is_every_pair_within_two_cells(small_timelines):
    corpus = DayCorpus.of(small_timelines)
    cells, graph = corpus.vocabulary.cells, Graph.of(corpus.training_tokens, corpus.vocabulary)
    km = small_timelines.grid.km(cells[:, None], cells)
    assert np.array_equal(graph.cells.adjacent, np.nonzero((km > 0) & (km <= 2.002)))


def test_windows_are_the_seven_days_before_their_target_and_none_is_empty():
    days = [AT_WORK, UNSEEN, FAR_OUT, *[UNSEEN] * 7, AT_HOME, AT_WORK, AT_WORK, AT_WORK]
    corpus = DayCorpus.of(people.timelines(diary(*days)).before(len(days)))
    windows = corpus.batch(corpus.runs(1), 99, np.random.default_rng(0))
    assert sorted(windows.day) == [2, 11]
    assert [batch.day.tolist() for batch in corpus.validation(99)] == [[12, 13]]
    assert (windows.weeks[windows.day.argmin(), :, 12] == [*[ABSENT] * 5, 1, ABSENT]).all()


def test_someone_long_silent_is_forecast_from_their_latest_week_with_weekdays_kept():
    timelines = people.timelines(diary(AT_WORK, FAR_OUT)).before(18)
    assert letters(latest_weeks(timelines)[0], timelines.grid) == [*[UNSEEN] * 3, AT_WORK, FAR_OUT, UNSEEN, UNSEEN]


def test_an_unknown_cell_has_its_nearest_token_and_is_read_back_for_the_person_who_was_there():
    timelines = people.timelines(pl.concat([diary(AT_WORK), diary(AT_WORK.replace("C", "E"), person="b")]))
    known = vocabulary.Vocabulary.of(timelines.cells[:1], timelines.grid)
    tokens = known.tokens(timelines.cells)
    assert np.array_equal(tokens[0], tokens[1])
    assert np.array_equal(known.reader(timelines.cells, tokens)(tokens), timelines.cells)


def test_beyond_its_limit_the_vocabulary_keeps_the_busiest_cells(monkeypatch, caplog):
    monkeypatch.setattr(vocabulary, "MAX_CELLS", 2)
    timelines = people.timelines(diary(FAR_OUT))
    assert letters(vocabulary.Vocabulary.of(timelines.cells, timelines.grid).cells[None], timelines.grid) == ["AJ"]
    assert "2 busiest" in caplog.text


def test_one_day_is_too_little_to_learn_from():
    with pytest.raises(ValueError, match="two days within a week"):
        DayCorpus.of(people.timelines(diary(AT_WORK)))
