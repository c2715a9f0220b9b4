"""Reimplementations of the three baselines in the deeper analyses of MSTDP's paper, as `people.Model` classes.

They are not their authors' code. Each file says what was adapted to slots of a day and to a CPU.
"""

from benchmarks.people.baselines.agran import Agran
from benchmarks.people.baselines.htaed import Htaed
from benchmarks.people.baselines.mtnet import Mtnet

BASELINES = {kind.name: kind for kind in (Htaed, Agran, Mtnet)}
