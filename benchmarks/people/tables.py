"""The comparison, ablation and hyperparameter tables of MSTDP's paper, on any records.

    python -m benchmarks.people.tables RECORDS --keep FOLDER

RECORDS is a file, or `simulated` for the simulated city. Every model trains on the first 70% of the days for the same
processor time, and `people.evaluate` scores it on the rest. FOLDER keeps each model and its scores, so that a second
run trains and scores only what is missing. It is as private as the records.
"""

import json
import logging
import time
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import polars as pl

from benchmarks.people.baselines import BASELINES
from benchmarks.people.sets import read_timelines, records_parser
from citycast import people, simulate
from citycast.learning.folders import DESCRIPTION_FILE
from citycast.people.models import CATALOGUE, SIMPLE_RULES
from citycast.people.models.mstdp.settings import ABLATIONS, PRESETS
from citycast.people.models.mstdp.windows import DayCorpus
from citycast.people.scoring.evaluation import FITTED_SHARE, SAMPLES
from citycast.report.text import aligned, people_scores

TABLES = ("comparison", "ablations", "hyperparameters")
HEADS, LAMBDAS = (2, 4, 8), (0.01, 0.1, 10, 100)
NO_STEP_LIMIT = 10**9


def tables_of(preset, extra):
    """Table -> label -> the model's name and options."""

    def mstdp(name="mstdp", **options):
        # The samples that are scored are also the ones behind `probability`, so none is drawn twice.
        return name, {"preset": preset, "draws": SAMPLES, "max_steps": NO_STEP_LIMIT, **options}

    def baseline(name):
        return name, {"max_steps": NO_STEP_LIMIT, **(BASELINES[name].published if preset == "paper" else {})}

    return {
        "comparison": {
            "mstdp": mstdp(),
            **{name: baseline(name) for name in BASELINES},
            **{name: (name, {}) for name in (*extra, *SIMPLE_RULES)},
        },
        "ablations": {"mstdp": mstdp(), **{f"mstdp-{part}": mstdp(f"mstdp-{part}") for part in ABLATIONS}},
        "hyperparameters": {
            "mstdp": mstdp(),
            **{f"heads-{heads}": mstdp(heads=heads) for heads in HEADS if heads != PRESETS[preset].heads},
            **{f"lambda-{weight}": mstdp(duration_weight=weight) for weight in LAMBDAS},
        },
    }


def processor_clock():
    """Makes the training loop count processor time, which a crowded machine gives every model alike."""
    return mock.patch("citycast.learning.loop.time", SimpleNamespace(monotonic=time.process_time))


def load_kept(folder):
    """A model that this script kept: a baseline, or one of the package's own."""
    name = json.loads(Path(folder, DESCRIPTION_FILE).read_text())["name"]
    return BASELINES[name].load(folder) if name in BASELINES else people.load(folder)


def claim(folder, run):
    """Models of other records or another budget must not be mixed into one table."""
    note = folder / "run.json"
    if note.exists() and json.loads(note.read_text()) != run:
        raise SystemExit(f"{folder} holds the run {note.read_text()}, but this one is {run}; keep it elsewhere.")
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    note.write_text(json.dumps(run))


def kept_model(folder, name, options, training, minutes):
    """The model, and how its training went."""
    note = folder / "training.json"
    if note.exists():
        return load_kept(folder), json.loads(note.read_text())
    model, began = CATALOGUE.resolve(BASELINES.get(name, name), **options), time.process_time()
    with processor_clock():
        model = people.fit(training, model=model, max_minutes=minutes)
    outcome = getattr(model, "outcome", None)
    facts = {"seconds": time.process_time() - began}
    facts |= {"steps": outcome.steps, "converged": outcome.converged} if outcome else {}
    model.save(folder)
    note.write_text(json.dumps(facts))
    return model, facts


def kept_scores(folder, label, model, timelines, rescore):
    path = folder / f"scores-{len(timelines.people)}.parquet"
    if rescore or not path.exists():
        with mock.patch("citycast.people.scoring.evaluation.time", SimpleNamespace(perf_counter=time.process_time)):
            people.evaluate(timelines, models={label: model}).filter(model=label).write_parquet(path)
    return pl.read_parquet(path)


def times_table(scores, trainings):
    forecasts = scores.filter(metric="ForecastSeconds")
    seconds = {(model, horizon): value for model, horizon, value in forecasts["model", "horizon", "value"].rows()}
    rows = [["model", "fit (s)", "steps", "converged", "next day (s)", "next week (s)"]]
    for label, facts in trainings.items():
        converged = {True: "yes", False: "no", None: ""}[facts.get("converged")]
        ahead = [f"{seconds[label, horizon]:.2f}" if (label, horizon) in seconds else "" for horizon in ("day", "week")]
        rows.append([label, f"{facts['seconds']:.0f}", str(facts.get("steps", "")), converged, *ahead])
    return aligned(rows)


def parsed_arguments():
    parser = records_parser(__doc__)
    parser.add_argument("--keep", type=Path, required=True, help="the folder for models and scores")
    parser.add_argument("--tables", nargs="+", choices=TABLES, default=TABLES)
    parser.add_argument("--minutes", type=float, default=3, help="of processor time, for each model")
    parser.add_argument("--preset", choices=PRESETS, default="small", help="paper gives the baselines their sizes too")
    parser.add_argument("--also", nargs="+", default=[], help="more models for the comparison, such as routine")
    parser.add_argument("--only", nargs="+", help="these rows alone")
    parser.add_argument("--scored-people", type=int, help="score a sample of this many; all are trained on")
    parser.add_argument("--rescore", action="store_true", help="score the kept models again")
    return parser.parse_args()


def main():
    arguments = parsed_arguments()
    logging.basicConfig(format="%(message)s")
    if arguments.records == "simulated":
        arguments.records = simulate.city().pings
    timelines = read_timelines(arguments)
    training = timelines.before(int(timelines.covered_days * FITTED_SHARE))
    scored = timelines.at_most(arguments.scored_people or len(timelines.people))
    run = {"records": DayCorpus.of(training).fingerprint, "minutes": arguments.minutes, "preset": arguments.preset}
    claim(arguments.keep, run)
    print(f"{timelines}\nEach model may train for {arguments.minutes:g} minutes of processor time.")
    print(f"{', '.join(BASELINES)} are reimplementations. Times are processor seconds.", flush=True)

    done = {}
    for table in arguments.tables:
        rows = tables_of(arguments.preset, arguments.also)[table]
        labels = [label for label in rows if label in (arguments.only or rows)]
        for label in [label for label in labels if label not in done]:
            folder = arguments.keep / label
            model, facts = kept_model(folder, *rows[label], training, arguments.minutes)
            done[label] = kept_scores(folder, label, model, scored, arguments.rescore), facts
        if labels:
            scores = pl.concat([done[label][0] for label in labels])
            times = times_table(scores, {label: done[label][1] for label in labels})
            print(f"\n## {table.title()}\n\n{people_scores(scores)}\n\n{times}", flush=True)


if __name__ == "__main__":
    main()
