"""A pickled model must open on a worker with another device. PyTorch's meta device stands in for a GPU."""

import io
import pickle
from operator import attrgetter

import pytest
import torch

from citycast import flows, people
from tests.flows.made_up import counts
from tests.flows.models.urbangpt import tiny as tiny_urbangpt
from tests.places import tiny
from tests.saved_models.make import HERE, timelines


def with_its_encoder(model):
    assert model.encoder.width
    return model


MODELS = {
    "routine": lambda: people.load(HERE / "people/routine"),
    "mstdp": lambda: people.load(HERE / "people/mstdp"),
    "analog": lambda: flows.load(HERE / "flows/analog"),
    "urbangpt": tiny_urbangpt.untrained,
    "spabert": lambda: with_its_encoder(tiny.model()),
}


class WithoutTensors(pickle.Pickler):
    def reducer_override(self, value):
        assert not isinstance(value, torch.Tensor | torch.device), "it would take its device along"
        return NotImplemented


@pytest.mark.parametrize("name", MODELS)
def test_no_tensor_or_device_is_pickled(name):
    model = MODELS[name]()
    WithoutTensors(sent := io.BytesIO()).dump(model)
    assert pickle.loads(sent.getvalue()).name == model.name


@pytest.mark.parametrize(
    ("name", "module", "network"),
    [
        ("routine", "people.models.routine.network", "network"),
        ("mstdp", "people.models.mstdp.model", "fitted.network"),
        ("analog", "flows.models.analog.model", "network"),
    ],
)
def test_a_model_arrives_on_the_workers_own_device(name, module, network, monkeypatch):
    sent = pickle.dumps(MODELS[name]())
    monkeypatch.setattr(f"citycast.{module}.best_device", lambda: torch.device("meta"))
    # Neither loading nor the graph's embeddings can be done without values.
    monkeypatch.setattr(f"citycast.{module}.load_weights", lambda *_: None)
    monkeypatch.setattr("citycast.people.models.mstdp.network.Network.places", lambda _: None)
    assert {weight.device.type for weight in attrgetter(network)(pickle.loads(sent)).parameters()} == {"meta"}


@pytest.mark.parametrize("name", ["routine", "mstdp", "analog"])
def test_a_model_that_was_sent_forecasts_the_same(name):
    def forecast(model):
        if name == "analog":
            return flows.forecast(counts(days=9), 3, model=model)
        return people.forecast(timelines(), days=1, model=model).best()

    model = MODELS[name]()
    assert forecast(pickle.loads(pickle.dumps(model))).equals(forecast(model))
