"""A group's lag is the sum of its partitions', although those with no commit are not gone through."""

from hypothesis import given
from hypothesis import strategies as st

from elman.policy.measured import Ages, CommittedOffsets, Extent, Measured, retention_impact
from elman.policy.retention import Retention
from elman.policy.watch.lag import lags_of
from elman.policy.watch.losses import LossTally, count_losses
from elman.policy.watch.searches import Search, next_searches
from elman.policy.watch.timeline import Timeline
from elman.policy.watch.topic_log import LogConfig, Reader, TopicLog
from elman.watch.wording import lag_notes
from tests.rigs.witness import DAY, MINUTE

NOW = 100 * DAY
CONFIG = LogConfig(Retention(3 * DAY), Retention(3 * DAY), size_limit=900)

ages = st.lists(st.integers(0, 4 * 24 * 60), max_size=5).map(sorted)
logs = st.lists(
    st.tuples(st.integers(0, 3), ages, st.booleans(), st.integers(1, 999)), min_size=1, max_size=5
)
groups = st.lists(st.dictionaries(st.integers(0, 5), st.integers(0, 9)), min_size=1, max_size=4)


def measured_lags(partitions, commits):
    """Each partition is its start, its records' ages in minutes, whether they are dated, and its size."""
    lines = {index: Timeline(start, start + len(ages)) for index, (start, ages, *_) in partitions.items()}
    readers = tuple(Reader(f"group {number}", offsets) for number, offsets in enumerate(commits))
    sizes = {index: size for index, (*_, size) in partitions.items()}
    log = TopicLog("topic", None, lines, readers, CONFIG, sizes)
    log.place_readers()
    while times := next_searches(log, Search(NOW, 0.75, DAY), exact=True):
        for index, at_ms in times.items():
            start, ages, is_dated, _ = partitions[index]
            stamps = enumerate((NOW - age * MINUTE for age in reversed(ages)), start)
            lines[index].note(at_ms, next((one for one in stamps if is_dated and one[1] >= at_ms), None))
    return lags_of(log, NOW)


def least(values):
    return min((value for value in values if value is not None), default=None)


@given(logs, groups)
def test_a_look_finds_the_sum_and_the_worst_of_the_partitions(partitions, commits):
    partitions = dict(enumerate(partitions))
    for lag, offsets in zip(measured_lags(partitions, commits), commits, strict=True):
        parts = [measured_lags({index: one}, [offsets])[0] for index, one in partitions.items()]
        assert lag.positions == [position for part in parts for position in part.positions]
        assert lag.partitions == len(partitions)
        assert (lag.unread, lag.lost) == (sum(one.unread for one in parts), sum(one.lost for one in parts))
        assert lag.oldest_unread_at_ms == least(part.oldest_unread_at_ms for part in parts)
        assert lag.undated == any(part.undated for part in parts)
        assert lag.size_used == max(part.size_used for part in parts)
        assert lag.size_due_at_ms == least(part.size_due_at_ms for part in parts)


@given(logs, groups)
def test_a_brief_lag_has_the_same_notes_and_losses(partitions, commits):
    for lag in measured_lags(dict(enumerate(partitions)), commits):
        assert lag_notes(lag.brief()) == lag_notes(lag)
        assert count_losses(LossTally(), lag.brief(), NOW) == count_losses(LossTally(), lag, NOW)


@given(
    st.lists(st.lists(st.integers(0, 9), min_size=4, max_size=4).map(sorted), min_size=1, max_size=5), groups
)
def test_an_impact_counts_each_groups_records_in_every_partition(edges, commits):
    start, expiring, overdue, end = (dict(enumerate(column)) for column in zip(*edges, strict=True))
    readers = {f"group {number}": CommittedOffsets(offsets) for number, offsets in enumerate(commits)}
    measured = Measured(Extent(start, end, start), readers, ages=Ages(expiring, overdue, {}))

    def unread_before(offsets, limits):
        firsts = {i: offsets[i] if start[i] <= offsets.get(i, -1) <= end[i] else start[i] for i in end}
        return sum(len(range(firsts[index], limits[index])) for index in end)

    expected = [tuple(unread_before(one, limits) for limits in (end, overdue, expiring)) for one in commits]
    found = [(lag.unread, lag.overdue, lag.at_risk) for lag in retention_impact(measured).lags]
    assert found == [counts for counts in expected if counts[0]]
    assert measured.is_anyone_behind == bool(found)
