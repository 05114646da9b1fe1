import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from elman.policy.watch.disks import Directory, forecast
from elman.policy.watch.growth import Growth, Ramp, grown_after, time_to_grow

ramps = st.lists(st.builds(Ramp, st.floats(1, 1e9) | st.just(math.inf), st.floats(1e-3, 1e6)), max_size=6)


@given(ramps, st.floats(1, 1e14))
def test_the_time_to_grow_is_when_that_much_has_been_added_or_never(ramps, amount):
    ms = time_to_grow(ramps, amount)
    if ms == math.inf:
        assert grown_after(ramps, math.inf) <= amount * (1 + 1e-9)
    else:
        assert grown_after(ramps, ms) == pytest.approx(amount)


@pytest.mark.parametrize(
    ("usable", "broker", "is_shared"), [(600, 1, True), (800, 1, False), (600, 2, False)]
)
def test_two_directories_on_one_volume_fill_it_together(usable, broker, is_shared):
    directories = [Directory(1, "/a", 1000, usable), Directory(broker, "/b", 1000, usable)]
    for directory in directories:
        directory.add("acme", 200, Growth(1.0, 0, (Ramp(math.inf, 1.0),)), expires=True)

    assert [disk.full_in_ms for disk in forecast(directories)] == [usable / (2 if is_shared else 1)] * 2
