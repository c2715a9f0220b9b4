"""Totals of the flows, to release beside their rows. A sum of released rows would lack all the withheld ones.

A total's step is an odd multiple of the rows'. Where it is of one row alone, it then changes only where that row does.
An even multiple would change halfway between, and so tell the row to half a step.
"""

import math
from typing import NamedTuple, Self

import numpy as np

from citycast.arrays import Array
from citycast.people.analysis.od import OdCount
from citycast.people.analysis.rounding import Rounding
from citycast.people.analysis.sharing import bounded_flows

FEWEST_ROW_STEPS = 3
"""In a total's step. The total less its released rows is then uncertain over more than a whole threshold of people."""


class OutflowCount(OdCount):
    """All the trips that start in each zone, as if they also ended there."""

    def _ends(self, zone: Array, leaving: Array) -> tuple[Array, Array]:
        return zone[leaving], zone[leaving]


class Margins(NamedTuple):
    pairs: OdCount
    """Over the whole horizon. Where the flows have one period, it is their own count."""
    outflows: OutflowCount

    @classmethod
    def of(cls, rounding: Rounding, flows: OdCount, period: str) -> Self:
        """Empty counts, for `flows` that are one of `bounded_flows`."""
        assert flows.most is not None
        outflows = OutflowCount(flows.panel, flows.zoning, period, FEWEST_ROW_STEPS * flows.most)
        if len(flows.periods.minutes) == 1:
            return cls(flows, outflows)
        needed = bounded_flows(rounding, flows.zoning, "all").most
        assert needed is not None
        of_rows = flows.most[rounding.is_shown[flows.periods.minutes // 1440]].max()
        multiple = max(math.ceil(needed[0] / of_rows) | 1, FEWEST_ROW_STEPS)
        return cls(OdCount(flows.panel, flows.zoning, "all", np.array([multiple * of_rows])), outflows)
