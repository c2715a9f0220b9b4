"""The main job's backtest in plain words, for the terminal and the report."""

from dataclasses import dataclass, replace
from datetime import date
from itertools import groupby
from typing import Self

import polars as pl
from markupsafe import Markup

from citycast.messages import counted
from citycast.people.analysis.rounding import people_step, rounded_people, share_step
from citycast.people.scoring.backtest import MODELLED_PEOPLE, Backtest
from citycast.people.scoring.table_scores import PAST_WEEKS, Miss, TableScore
from citycast.report.parts import note, section, table

UNTESTED = "There is too little history for a backtest, so the forecast is untested."
NAMES = {"Flow": "Flows", "Presence": "Presence", "Hourly": "The city's trips by hour"}
COUNTS = {"Flow": "flows", "Presence": "counts of people", "Hourly": "hourly totals"}
COARSEST_STEP = 0.1
SWAYS_OF_AN_ERROR = 4
"""A person adds to the forecast and to what is observed, and can thereby raise an error as well as lower it."""
COVER_STEP, FEWEST_PEOPLE_FOR_COVER, FEWEST_INTERVALS = 0.05, 400, 40
"""In a small panel one person tips many intervals."""
CLEAR_GAP, CLEAR_RATIO = 0.02, 1.2
"""An error is clearly the larger of two if it is so by both."""
_ABSENT = "\N{EN DASH}"


@dataclass(frozen=True)
class Findings:
    """What is told of a backtest. It has no count of people or slots."""

    days: int
    ahead: int
    tables: dict[str, TableScore]
    accuracy: dict[str, float]
    """Of the model's best guesses, and then of the habit rule's if that is not the model."""
    km_off: float | None
    is_of_sample: bool
    is_partly_modelled: bool
    dates: tuple[date, ...]
    """Not shared: the last one may be a day on which only one person was seen."""
    step: float = 0.0
    """The coarsest to which the scores are rounded."""

    def error(self, miss: Miss, about: str = "") -> str:
        """This and the like read only the rounded scores and their stated step, and so tell no more than those."""
        if self.step and not miss.error:
            return f"under {share_step(self.step / 2):.0%}"
        return f"{about if self.step else ''}{miss.error:.0%}"

    def bias(self, miss: Miss) -> str:
        if self.step and not miss.bias:
            return f"within {share_step(self.step / 2):.0%}"
        return f"{_to_step(miss.bias, 0.01):+.0%}".replace("-", "\N{MINUS SIGN}")

    def coverage(self, share: float) -> str:
        if self.step and round(share, 2) in (0, 1):
            return f"over {1 - self.step:.0%}" if share else f"under {self.step:.0%}"
        return f"{share:.0%}"

    def is_beaten(self, score: TableScore) -> bool:
        """Past weeks clearly did better, and by more than rounding can make it seem."""
        if not score.past_weeks:
            return False
        ours, theirs = score.forecast.error, score.past_weeks.error
        return round(ours - theirs, 9) > max(CLEAR_GAP, self.step) and ours >= CLEAR_RATIO * theirs

    @classmethod
    def of(cls, backtest: Backtest) -> Self:
        rows = backtest.scores.filter(pl.col("days_ahead").is_null(), pl.col("value").is_not_null())
        accuracy = dict(rows.filter(metric="Acc").select("model", "value").iter_rows())
        km_off = next(iter(rows.filter(metric="DevDist")["value"]), None)
        sample = (backtest.is_of_sample, backtest.is_partly_modelled)
        return cls(backtest.days, backtest.ahead, dict(backtest.tables), accuracy, km_off, *sample, backtest.dates)

    @classmethod
    def to_share(cls, backtest: Backtest, min_people: int) -> Self:
        """The scores that one person cannot move far, rounded to steps that cover them.

        One long journey moves the mean distance without bound.
        """
        exact, scores = cls.of(backtest), backtest.scores
        counts = (scores.filter(pl.col("days_ahead").is_null(), future=kind)["people"] for kind in ("best", "sample"))
        guessed, seen = (int(people.drop_nulls().first() or 0) for people in counts)  # type: ignore[arg-type]
        step = share_step(people_step(min_people) / max(int(rounded_people(guessed, min_people)), 1))
        accuracy = {model: _to_step(share, step) for model, share in exact.accuracy.items() if guessed >= min_people}
        tables, presence, coarsest = {}, exact.tables.get("Presence"), step
        daily_people = 1 / presence.sway if presence and seen >= min_people else 0
        for name, score in exact.tables.items() if daily_people else ():
            worst = max(miss.error for miss in (score.forecast, score.past_weeks) if miss)
            step = share_step(max((SWAYS_OF_AN_ERROR + worst) * score.sway, people_step(min_people) / daily_people))
            if step <= COARSEST_STEP:
                has_cover = daily_people >= FEWEST_PEOPLE_FOR_COVER and score.intervals >= FEWEST_INTERVALS
                coarsest = max(coarsest, step, COVER_STEP * has_cover)
                tables[name] = replace(
                    score,
                    forecast=_rounded(score.forecast, step),
                    past_weeks=score.past_weeks and _rounded(score.past_weeks, step),
                    coverage=_to_step(score.coverage or 0, max(step, COVER_STEP)) if has_cover else None,
                )
        return replace(exact, tables=tables, accuracy=accuracy, km_off=None, dates=(), step=coarsest)


def verdict(findings: Findings, zones: str, period: str) -> str:
    """Flows and presence first, and each person after."""
    if not findings.tables and not findings.accuracy:
        return UNTESTED
    sentences = [f"Backtest on {_setting(findings, zones, period)}.", *_errors(findings), *_sample(findings)]
    if held := [f"{findings.coverage(share)} of the observed {COUNTS[name]}" for name, share in _coverages(findings)]:
        sentences.append(f"The 80% intervals held {', '.join(held)}.")
    return " ".join([*sentences, *_each_person(findings)])


def backtest_figure(findings: Findings) -> list[tuple[str, str]]:
    """The headline figure, if there is one. A sample's error is too unlike the tables' own to stand alone."""
    name = next((name for name in ("Flow", "Presence") if name in findings.tables), None)
    if name is None or findings.is_of_sample:
        return []
    score = findings.tables[name]
    peer = f", against {findings.error(score.past_weeks)} for the average of past weeks" if score.past_weeks else ""
    return [(findings.error(score.forecast, "about "), f"error of {NAMES[name].lower()} in the backtest{peer}")]


def backtest_section(findings: Findings, zones: str, period: str) -> Markup:
    title = "How far to trust it"
    if not findings.days:
        return section(title, UNTESTED)
    header = ["Table", "Error", "Past weeks' error", "Bias", "Past weeks' bias", "Intervals held"]
    rows = [_row(findings, NAMES[name], score) for name, score in findings.tables.items()]
    explained = (
        "Error is the sum of the rows' absolute errors over the sum observed, with withheld rows and before any "
        "scaling. Small rows vary much by chance, so finer zones and periods have larger errors. Bias is how much too "
        f"high the total was. Past weeks are the mean of the same weekday in up to {PAST_WEEKS} weeks. The intervals "
        "should hold 80% of the observed counts."
    )
    rounding = (
        f"Scores are rounded to steps of up to {findings.step:.0%}, and those that one person could move far are left "
        "out. Whoever made this report has them all in run.json."
    )
    partly = f"To save time, the model drew days for {MODELLED_PEOPLE:,} people, and the others replayed past days."
    return section(
        title,
        f"The forecast was tested on {_setting(findings, zones, period)}, against the tables observed on those days.",
        " ".join([*_errors(findings), *_sample(findings)]),
        table(header, rows) if rows else None,
        " ".join(_each_person(findings)),
        note(
            " ".join(
                [explained] * bool(rows) + [partly] * findings.is_partly_modelled + [rounding] * bool(findings.step)
            )
        ),
        note("A forecast repeats people's routines. It cannot foresee weather, strikes or events."),
    )


def _setting(findings: Findings, zones: str, period: str) -> str:
    ahead = {1: "a day", 7: "a week"}.get(findings.ahead, f"{findings.ahead} days")
    flows = f"flows per {period}" if not period.endswith("days") else "flows over the whole horizon"
    dates = f" ({_spans(findings.dates)})" if findings.dates else ""
    return f"{counted(findings.days, 'held-out day')}{dates}, {ahead} ahead, in {zones}, with {flows}"


def _spans(dates: tuple[date, ...]) -> str:
    """Days that follow one another are given as the first to the last."""
    runs = ([day for _, day in run] for _, run in groupby(enumerate(dates), lambda one: one[1].toordinal() - one[0]))
    return ", ".join(f"{run[0]} to {run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)


def _errors(findings: Findings) -> list[str]:
    sentences: list[str] = []
    for name, score in findings.tables.items():
        peer = f", against {findings.error(score.past_weeks)}" if score.past_weeks else ""
        whose = " for the average of past weeks" if peer and not sentences else ""
        verb = "was" if name == "Presence" else "were"
        sentences.append(f"{NAMES[name]} {verb} off by {findings.error(score.forecast, 'about ')}{peer}{whose}.")
    if beaten := [COUNTS[name] for name, score in findings.tables.items() if findings.is_beaten(score)]:
        sentences.append(f"The average of past weeks did better than the forecast for the {' and the '.join(beaten)}.")
    if sentences and not any(score.past_weeks for score in findings.tables.values()):
        sentences.append("The history is too short to compare that with an average of past weeks.")
    return sentences


def _sample(findings: Findings) -> list[str]:
    caution = (
        "These errors are of a sample of the people, whose smaller rows vary more by chance. Read them as upper bounds "
        "on those of the whole tables."
    )
    return [caution] if findings.is_of_sample and findings.tables else []


def _coverages(findings: Findings) -> list[tuple[str, float]]:
    return [(name, score.coverage) for name, score in findings.tables.items() if score.coverage is not None]


def _each_person(findings: Findings) -> list[str]:
    if not findings.accuracy:
        return []
    right, *habit = findings.accuracy.values()
    whose = f"For a sample of {MODELLED_PEOPLE:,} people, the" if findings.is_partly_modelled else "Each person's"
    rule = f" (the habit rule: {habit[0]:.0%})" if habit else ""
    off = "" if findings.km_off is None else f", and was {findings.km_off:.1f} km off on average"
    return [f"{whose} best guess had the right cell in {right:.0%} of the observed slots{rule}{off}."]


def _row(findings: Findings, name: str, score: TableScore) -> list[str]:
    misses = (score.forecast, score.past_weeks)
    errors = (findings.error(miss) if miss else _ABSENT for miss in misses)
    biases = (findings.bias(miss) if miss else _ABSENT for miss in misses)
    return [name, *errors, *biases, _ABSENT if score.coverage is None else findings.coverage(score.coverage)]


def _rounded(miss: Miss, step: float) -> Miss:
    return Miss(*(_to_step(share, step) for share in miss))


def _to_step(share: float, step: float) -> float:
    return round(share / step) * step
