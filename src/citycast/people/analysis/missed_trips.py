"""How many trips fall in the gaps between records. `benchmarks/people/sparse_records.py` tests the estimate.

Even sparse phones are now and then seen twice within a short time. The share of such pairs of slots that lie in
different cells, over the time between them, is a rate of trips which no gap has lowered. Pairs further apart are more
plentiful but miss short stays, so their rates are extrapolated back to one slot.
"""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from citycast.arrays import Array
from citycast.people.slots.timelines import Timelines

MAX_FACTOR = 5.0
SAMPLE_SLOTS = 1_500_000
ENOUGH_TRIPS = 30
"""With fewer counted trips than this, the correction fades away."""
BAND_HOURS = (1, 2, 3, 4, 6, 8, 12)
"""Pairs of slots are pooled by the time between them, up to each of these. Neighbouring slots have their own band."""
FAR_HOURS = (3, 8)
"""Pairs this far apart show how often people move at all. From later ones alone, nothing can be told."""
FLATNESS = (0.65, 0.85)
"""The correction fades away between these. Phones that report by the clock lie below them, and bike docks above."""

# With stays of many lengths, pairs `h` hours apart show `1 / (1 + h / scale)` of the trips. The prior is centred on the
# simulator's true stays, and is wide because real people's are often shorter.
_SCALE_HOURS = np.geomspace(0.5, 200, 60)
_LOG_PRIOR = -0.5 * (np.log(_SCALE_HOURS / 8) / 0.8) ** 2
_MISFIT_PER_HOUR = 0.015
_JOURNEY_HOURS = 0.25
"""A phone may be silent on the way, or report more often, which tilts the closest pairs most."""
_NEIGHBOURS_SPREAD = 0.3
"""How far, in logs, the rate between neighbouring slots may really lie above the extrapolated one."""
_SETTLED_SHARE = 0.25
"""Extrapolation counts in full once this share of the counted trips lies in gaps."""
_DENSITY_STEPS = (3, 5, 8, 12, 18, 27, 40, 60)
"""Observed slots in a day."""
_SPARE_PAIRS = 20
"""Keeps a handful of pairs from standing for many days."""
_TIMES_OF_DAY = 12
_ERROR_PER_LOG_FACTOR = 0.12
_Z_80 = 1.2816

Basis = Literal["complete", "estimated", "made by trips", "too few"]


@dataclass(frozen=True)
class MissedTrips:
    """What the counted trips must be multiplied by, to give those that a record in every slot would show.

    It holds for the days on which a person was seen. Trips within one cell or slot stay uncounted.
    """

    factor: float
    """From 1 to `MAX_FACTOR`."""
    low: float
    high: float
    """An 80% range, within the same limits. It reaches `MAX_FACTOR` where the records set no upper bound."""
    basis: Basis
    """`complete`: stays, or no gaps. `estimated`: corrected in full. `made by trips`: people seem to be recorded
    because they travel, so that a gap may mean that they stayed put. `too few`: too few trips or pairs of records to
    tell. The last two are corrected in part or not at all."""
    slots_per_day: float
    """Observed, on the days when a person was seen."""
    counted_per_day: float
    """Trips on such a day, before the correction."""

    @property
    def is_capped(self) -> bool:
        """More trips may be missed than the factor makes up for."""
        return self.factor >= MAX_FACTOR


@dataclass(frozen=True)
class _Pairs:
    """Observed slots of one person and day, taken two at a time. Each array is by band, the first being neighbours."""

    count: Array
    changes: Array
    """The pairs that lie in different cells."""
    hours: Array
    """The mean time between the two."""
    trips_per_day: Array


def missed_trips(timelines: Timelines) -> MissedTrips:
    """Estimate, from a sample of the people, how many trips the gaps in their timelines hide."""
    sample = timelines.at_most(max(SAMPLE_SLOTS // (timelines.days * timelines.slots), 1))
    is_counted = sample.whole & (np.arange(sample.days) < sample.covered_days)
    cells, observed = sample.cells[is_counted], sample.observed[is_counted]
    days, trips = max(len(cells), 1), int((cells[:, 1:] != cells[:, :-1]).sum())
    seen = (int(observed.sum()) / days, trips / days)
    if timelines.summary.kind == "stays" or (len(cells) and observed.all()):
        return MissedTrips(1.0, 1.0, 1.0, "complete", *seen)
    pairs = _pairs(cells, observed)
    if not trips or not pairs.changes[pairs.hours <= FAR_HOURS[1]].any():
        return MissedTrips(1.0, 1.0, MAX_FACTOR, "too few", *seen)

    trips_per_day, variance = _trip_rate(pairs, 24 / sample.slots, 1 - pairs.changes[0] / trips)
    growth = math.log(trips_per_day * days / trips)
    margin = _Z_80 * math.sqrt(variance + (_ERROR_PER_LOG_FACTOR * growth) ** 2)
    independence = float(np.interp(_flatness(pairs), FLATNESS, (1, 0)))
    trust = independence * min(trips / ENOUGH_TRIPS, 1)
    ceiling = math.log(MAX_FACTOR)
    logs = (trust * min(growth, ceiling), trust * min(growth - margin, ceiling) if trust == 1 else 0, growth + margin)
    factor, low, high = (MAX_FACTOR if value >= ceiling else math.exp(max(value, 0)) for value in logs)
    basis: Basis = "too few" if trips < ENOUGH_TRIPS else "made by trips" if independence < 1 else "estimated"
    return MissedTrips(factor, low, high, basis, *seen)


def _pairs(cells: Array, observed: Array) -> _Pairs:
    """From [day, slot] arrays."""
    slots, bands = cells.shape[1], len(BAND_HOURS) + 1
    density = np.searchsorted(_DENSITY_STEPS, observed.sum(1))
    days_by_density = np.bincount(density)
    count, changes, hours = np.zeros((3, bands))
    changed, spanned = np.zeros((2, bands, slots - 1))
    for lag in range(1, slots * BAND_HOURS[-1] // 24 + 1):
        apart = 24 * lag / slots
        band = 0 if lag == 1 else 1 + np.searchsorted(BAND_HOURS, apart)
        is_pair = observed[:, lag:] & observed[:, :-lag]
        is_change = is_pair & (cells[:, lag:] != cells[:, :-lag])
        count[band] += is_pair.sum()
        changes[band] += is_change.sum()
        hours[band] += apart * is_pair.sum()
        # Days of each density count by their number, not by their pairs: those who are seen more may travel more.
        weights = (days_by_density / (np.bincount(density, is_pair.sum(1)) + _SPARE_PAIRS))[density]
        changed[band] += np.convolve(np.einsum("d,ds->s", weights, is_change), np.ones(lag))
        spanned[band] += np.convolve(np.einsum("d,ds->s", weights, is_pair), np.ones(lag)) * lag
    # A rate for each time of day, from the pairs that span it, so that phones which doze at night do not tilt it.
    time_of_day = np.arange(slots - 1) * _TIMES_OF_DAY // slots
    _, starts, lengths = np.unique(time_of_day, return_index=True, return_counts=True)
    changed, spanned = (np.add.reduceat(sums, starts, 1) for sums in (changed, spanned))
    rates = np.divide(changed, spanned, out=np.zeros_like(changed), where=spanned > 0)
    return _Pairs(count, changes, hours / np.maximum(count, 1), rates @ lengths)


def _trip_rate(pairs: _Pairs, slot_hours: float, share_in_gaps: float) -> tuple[float, float]:
    """Trips a day with every slot observed, and the variance of its log.

    Neighbouring slots give too few where phones are silent on the way, and extrapolation gives too few where many stays
    are brief. So this leans to the higher of the two, as far as the evidence for it goes.
    """
    direct, direct_variance = float(pairs.trips_per_day[0]), 1 / max(pairs.changes[0], 1)
    usable = (pairs.changes > 0) & (pairs.hours > 1)
    extrapolated, variance = _extrapolated(pairs, usable if usable.any() else pairs.changes > 0, slot_hours)
    if direct > extrapolated:
        weight = direct_variance / (direct_variance + _NEIGHBOURS_SPREAD**2)
    else:
        weight = min(share_in_gaps / _SETTLED_SHARE, 1)
    # The counted trips share the chance of those that were seen as they happened.
    variance = weight * variance + (1 - weight) * direct_variance * share_in_gaps
    return weight * extrapolated + (1 - weight) * direct, variance


def _extrapolated(pairs: _Pairs, bands: Array, slot_hours: float) -> tuple[float, float]:
    """Those bands' trips a day taken back to one slot, and the variance of its log, over the scales that fit them."""
    hours, scales = pairs.hours[bands], _SCALE_HOURS[:, None]
    precision = 1 / (1 / pairs.changes[bands] + (_MISFIT_PER_HOUR * hours) ** 2 + (_JOURNEY_HOURS / hours) ** 2)
    implied = np.log(pairs.trips_per_day[bands] * (scales + hours) / (scales + slot_hours))
    levels = np.average(implied, 1, precision)
    log_posterior = _LOG_PRIOR - 0.5 * (precision * (implied - levels[:, None]) ** 2).sum(1)
    posterior = np.exp(log_posterior - log_posterior.max())
    level = np.average(levels, weights=posterior)
    return math.exp(level), float(np.average((levels - level) ** 2, weights=posterior) + 1 / precision.sum())


def _flatness(pairs: _Pairs) -> float:
    """How often pairs within an hour lie in different cells, over how often those `FAR_HOURS` apart do.

    Someone who is seen at chance moments has seldom moved within the hour. Someone who is seen because they travel has
    moved just as often as after half a day. With no close pairs, it tends to the share of the far ones that differ,
    which is near 1 for a ticket in the morning and another in the evening.
    """
    is_close, is_far = pairs.hours <= 1, (pairs.hours >= FAR_HOURS[0]) & (pairs.hours <= FAR_HOURS[1])
    is_close[0] = True
    far_share = (pairs.changes[is_far].sum() + 1) / (pairs.count[is_far].sum() + 1)
    return float((pairs.changes[is_close].sum() + 2 * far_share) / (pairs.count[is_close].sum() * far_share + 2))
