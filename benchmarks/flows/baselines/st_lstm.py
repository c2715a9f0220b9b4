"""ST-LSTM, reimplemented as UrbanGPT's paper uses it: an LSTM over each area's history, with no spatial part."""

from torch import nn

from benchmarks.flows.baselines.shared import Baseline
from citycast.flows.models.urbangpt.windows import STEPS

WIDTH, LAYERS = 64, 2


class Network(nn.Module):
    def __init__(self, features):
        super().__init__()
        self.lstm = nn.LSTM(2 * features, WIDTH, LAYERS, batch_first=True)
        self.output = nn.Linear(WIDTH, features * STEPS)

    def forward(self, city):
        return self.output(self.lstm(city.counts.flatten(0, 1))[0][:, -1]).unflatten(0, city.counts.shape[:2])


class StLstm(Baseline):
    name = "ST-LSTM"

    def build(self, areas, features):
        return Network(features)
