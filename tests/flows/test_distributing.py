import os
from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from citycast import flows
from citycast.flows.models.rules import LastWeek
from tests.loopback import kill_this_worker_once

AREAS = 290
"""Four blocks of `analog`'s, of unequal size."""


@pytest.fixture(scope="module")
def by_day(tmp_path_factory):
    folder, first = tmp_path_factory.mktemp("counts"), datetime(2024, 3, 4)
    times = pl.datetime_range(first, first + timedelta(9), "3h", closed="left", eager=True).to_frame("time")
    rows = pl.DataFrame({"area": np.arange(AREAS)}).join(times, how="cross")
    trips = np.random.default_rng(0).poisson(1 + rows["area"].to_numpy() % 17 * rows["time"].dt.hour().to_numpy())
    rows.with_columns(trips=trips, day=pl.col("time").dt.day()).write_parquet(folder, partition_by="day")
    return folder


def test_analog_forecasts_the_same_on_a_cluster(by_day, dask_client):
    here = flows.forecast(by_day, 3)
    there = flows.forecast(by_day.as_uri(), 3, scheduler=dask_client.scheduler.address)
    assert_frame_equal(there, here, check_exact=True)


def test_a_worker_killed_midway_changes_nothing(by_day, dask_client, tmp_path):
    marker = tmp_path / "killed"

    class Deadly(LastWeek):
        def predict(self, past, horizon):
            assert len(past.areas) < AREAS
            kill_this_worker_once(marker)
            return super().predict(past, horizon)

    there = flows.forecast(by_day, 3, model=Deadly, scheduler=dask_client)
    assert marker.exists()
    assert_frame_equal(there, flows.forecast(by_day, 3, model="last-week"))


def test_a_model_that_may_look_across_areas_gets_them_all_on_one_worker(by_day, dask_client):
    class Nosy:
        def fit(self, sets, horizon, max_minutes):
            self.fitted_in = os.getpid()

        def predict(self, past, horizon):
            assert os.getpid() != self.fitted_in
            return flows.Prediction(np.full((len(past.areas), 1, horizon), len(past.areas)))

    assert flows.forecast(by_day, 1, model=Nosy, scheduler=dask_client)["mean"].to_list() == [AREAS] * AREAS
