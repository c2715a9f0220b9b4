"""The reimplemented baselines, and the command that sets them beside MSTDP."""

import sys

import pytest
import torch

from benchmarks.people import tables
from benchmarks.people.baselines import BASELINES, agran
from benchmarks.people.baselines.shared import Context, SlotNetwork
from citycast import people
from citycast.people.models.mstdp.chains import ABSENT
from citycast.people.models.mstdp.windows import DayCorpus
from tests.people.made_up import WEEK, diary


def fitted(name, timelines):
    return people.fit(timelines, model=BASELINES[name], options={"width": 8}, max_steps=2)


def example(model, timelines):
    windows = DayCorpus.of(timelines).validation(4)[0]
    return model.context(windows.weeks, windows.day % 7, windows.person), torch.tensor(windows.targets).long()


@pytest.fixture(scope="module")
def few(small_timelines):
    return small_timelines.at_most(6)


@pytest.mark.parametrize("name", BASELINES)
def test_a_kept_baseline_forecasts_the_same_for_strangers_too(name, few, small_timelines, tmp_path):
    model, more = fitted(name, few), small_timelines.at_most(9)
    model.save(tmp_path)
    first, second = (people.forecast(more, days=2, model=m) for m in (model, tables.load_kept(tmp_path)))
    assert first.best().equals(second.best())
    assert first.sample(1).equals(second.sample(1))


@pytest.mark.parametrize("anchors", [5, 500])
def test_agrans_cached_steps_equal_its_causal_pass(anchors, few, monkeypatch):
    monkeypatch.setattr(agran, "ANCHORS", anchors)
    model = fitted("agran", few)
    arguments = (model.network.table(), *example(model, few))
    with torch.no_grad():
        torch.testing.assert_close(model.network.forced(*arguments), SlotNetwork.forced(model.network, *arguments))


@torch.no_grad()
def test_mtnets_steps_equal_the_whole_tree_cut_at_each_slot(few):
    with torch.enable_grad():
        model = fitted("mtnet", few)
    network, (context, targets) = model.network, example(model, few)
    stepped = network.forced(network.table(), context, targets)
    days, everyone = torch.cat([context.latest_days(2), targets[:, None]], 1), slice(None)
    for slot in range(24):
        last = 47 + slot
        leaves, periods, roots = network.tree(days, context.user, torch.full_like(context.user, last + 1))
        nodes = leaves.pick(everyone, last), periods.pick(everyone, last // 24, last % 24 // 6)
        whole = network.logits(*nodes, roots.pick(everyone, last // 24))
        torch.testing.assert_close(stepped[:, slot], whole, atol=1e-4, rtol=1e-4)


def test_the_latest_days_skip_missing_ones():
    weeks = torch.tensor([[0, 1, ABSENT, 3, ABSENT, 5, ABSENT], [ABSENT] * 6 + [6]])[..., None]
    assert Context(weeks, None, None).latest_days(3)[..., 0].tolist() == [[1, 3, 5], [6, 6, 6]]


def test_the_tables_train_a_model_once_and_refuse_another_runs_folder(tmp_path, monkeypatch, capsys):
    diary(*WEEK[:5]).write_parquet(tmp_path / "records.parquet")

    def run(*options):
        arguments = [tmp_path / "records.parquet", "--keep", tmp_path / "kept", "--only", "mstdp-h", "habit", *options]
        monkeypatch.setattr(sys, "argv", ["people_tables", *map(str, arguments)])
        tables.main()
        return capsys.readouterr().out

    first = run("--minutes", 0.002)
    assert all(word in first for word in ("## Comparison", "## Ablations", "mstdp-h", "GeoBleu", "converged"))
    monkeypatch.setattr(people, "fit", None)
    assert run("--minutes", 0.002) == first
    with pytest.raises(SystemExit, match="keep it elsewhere"):
        run("--minutes", 1)
