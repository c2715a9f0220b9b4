"""Reimplementations of three of UrbanGPT's baselines, as `flows.Model` classes.

They are not their authors' code. All forecast 12 steps from 12, with the scaling and losses of our UrbanGPT.
"""

from benchmarks.flows.baselines.agcrn import Agcrn
from benchmarks.flows.baselines.gwn import Gwn
from benchmarks.flows.baselines.st_lstm import StLstm

BASELINES = {kind.name: kind for kind in (StLstm, Agcrn, Gwn)}
