"""A short run of the benchmark's simulated year, through the real policy."""

import pytest

from bench.year.broker import Broker
from bench.year.compare import simulate
from bench.year.managers import Elman
from bench.year.scene import BEYOND_THE_FLOORS, BOUNDS, Weather, make_scene
from tests.rigs.witness import DAY

ROUGH = Weather(flood_per_day=(0.3, 0.4), outage_ms=(4 * DAY, 6 * DAY))


def test_elman_loses_nothing_and_fills_no_disk_where_the_others_do_and_changes_far_less():
    fixed, usual, elman = simulate(make_scene(3, 100, 30, ROUGH)).values()
    assert (fixed.lost_records > 0, fixed.full_hours > 0, usual.lost_records > 0) == (True, True, True)
    assert (elman.lost_records, elman.full_hours) == (0, 0)
    assert elman.days_kept > usual.days_kept
    assert 0 < elman.changes <= usual.changes / 10


@pytest.mark.parametrize("seed", [1, 2])
def test_in_any_weather_no_retention_leaves_its_bounds_and_no_shrunk_topic_loses_an_unread_record(seed):
    broker = Broker(make_scene(seed, 20, 30, BEYOND_THE_FLOORS))
    elman, shrunk_minutes = Elman(broker), []

    def manage():
        elman()
        assert BOUNDS.min.ms <= min(broker.retention_ms) <= max(broker.retention_ms) <= BOUNDS.max.ms
        if broker.now % 1_800_000 == 0:
            for topic, ms in enumerate(broker.retention_ms):
                if ms < BOUNDS.optimal.ms:
                    shrunk_minutes.append(broker.now)
                    assert broker.committed(topic) >= broker.scene.streams[topic].offset_at(broker.now - ms)

    broker.run(manage)
    assert shrunk_minutes
