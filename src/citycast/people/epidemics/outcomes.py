"""The result of `people.epidemic`."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from citycast.arrays import Array
from citycast.display import html_summary
from citycast.errors import InputError
from citycast.people.analysis.accumulator import INTERVAL
from citycast.people.epidemics.scenarios import Scenario
from citycast.people.epidemics.seir import I, R
from citycast.space.zones import Zones

BASELINE = "baseline"
COMPARTMENTS = ("susceptible", "exposed", "infectious", "removed")
_TAILS = ((1 - INTERVAL) / 2, (1 + INTERVAL) / 2)


@dataclass(frozen=True)
class Outcomes:
    """An epidemic's figures as they are written: exact, or rounded for sharing."""

    curves: pl.DataFrame
    summary: pl.DataFrame
    by_zone: pl.DataFrame
    population: int


@dataclass(frozen=True, eq=False, repr=False)
class Epidemic:
    """`cases` are the people who have turned infectious, without the seeds. `low` to `high` holds 80% of the runs."""

    times: pl.Series
    """The start, and the end of every slot."""
    totals: Mapping[str, Array]
    """Scenario -> [run, time, compartment] for the whole city, `baseline` first."""
    by_zone: pl.DataFrame
    """Means over runs at the end of each `day`: `scenario`, `area`, `day`, `infectious`, `cases`, `population`, and the
    `people` of the data who live there. A zone is where people live or, with `moves`, where they are."""
    zones: Zones
    scenarios: Mapping[str, Scenario]
    settings: Mapping[str, Any]

    def __repr__(self) -> str:
        return f"Epidemic({self.settings['runs']} runs of {self.settings['days']} days; {', '.join(self.totals)})"

    def _repr_html_(self) -> str:
        settings = self.settings
        disease = "r0 {r0:g}, latent for {latent_days:g} days, infectious for {infectious_days:g}".format(**settings)
        facts = {
            "Runs": f"{settings['runs']:,} of {settings['days']:,} days, from {self.times[0]:%Y-%m-%d}",
            "Population": f"{settings['population']:,}, with {settings['seed_cases']:,} infectious at first",
            "Disease": disease + " (illustrative)" * settings["is_illustrative"],
        }
        return html_summary("Epidemic", facts, self.summary())

    def curves(self) -> pl.DataFrame:
        """`scenario`, `time`, the mean of each compartment and of `cases`, and the intervals of two of them."""
        parts = []
        for name, totals in self.totals.items():
            columns = dict(zip(COMPARTMENTS, totals.mean(0).T, strict=True)) | {"cases": _cases(totals).mean(0)}
            for measure, runs in (("infectious", totals[..., I]), ("cases", _cases(totals))):
                columns[f"{measure}_low"], columns[f"{measure}_high"] = np.quantile(runs, _TAILS, 0)
            parts.append(pl.DataFrame({"scenario": name, "time": self.times, **columns}))
        return pl.concat(parts)

    def summary(self) -> pl.DataFrame:
        """For each `scenario` and `measure` (`cases` at the end, `peak_infectious`, `peak_day`): `mean`, `low`, `high`.

        `difference` is from the baseline's run of the same seed, with its own `difference_low` and `difference_high`,
        and `difference_error`, the standard error of its mean.
        """
        baseline, rows = self._measures(self.totals[BASELINE]), []
        for name, totals in self.totals.items():
            for measure, runs in self._measures(totals).items():
                change = runs - baseline[measure]
                error = change.std(ddof=1) / np.sqrt(len(change)) if len(change) > 1 else None
                paired = [None] * 4 if name == BASELINE else [change.mean(), *np.quantile(change, _TAILS), error]
                rows.append((name, measure, runs.mean(), *np.quantile(runs, _TAILS), *paired))
        numbers = ["mean", "low", "high", *(f"difference{end}" for end in ("", "_low", "_high", "_error"))]
        schema = dict.fromkeys(("scenario", "measure"), pl.String) | dict.fromkeys(numbers, pl.Float64)
        return pl.DataFrame(rows, schema, orient="row")

    def errors(self, truth: "Epidemic") -> dict[str, float]:
        """MSTDP's scores: the mean absolute error of `active` and `cumulative` cases on the last day, run by run."""
        ours, theirs = self.totals[BASELINE], truth.totals[BASELINE]
        if ours.shape != theirs.shape:
            raise InputError(f"{self} and {truth} cannot be compared; give both the same runs, days and slots.")
        last_day = slice(-(len(self.times) - 1) // self.settings["days"], None)
        return {
            "active": float(np.abs(ours - theirs)[:, last_day, I].mean()),
            "cumulative": float(np.abs(_cases(ours) - _cases(theirs))[:, last_day].mean()),
        }

    def _measures(self, totals: Array) -> dict[str, Array]:
        slots = (len(self.times) - 1) // self.settings["days"]
        peak_day = np.maximum(np.ceil(totals[..., I].argmax(1) / slots), 1)
        return {"cases": _cases(totals)[:, -1], "peak_infectious": totals[..., I].max(1), "peak_day": peak_day}


def _cases(totals: Array) -> Array:
    return np.asarray(totals[..., I] + totals[..., R] - totals[:, :1, I])
