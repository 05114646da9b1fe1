import pytest
from hypothesis import given
from hypothesis import strategies as st

from elman.policy.durations import (
    DAY,
    HOUR,
    MAX_DURATION_MS,
    MINUTE,
    format_duration,
    format_roughly,
    parse_duration,
)


@pytest.mark.parametrize(
    "text",
    [
        "259200000",
        "259_200_000",
        "2.592e+08",
        "259200000.0",
        "3d",
        "3D",
        " 3 days ",
        "72h",
        "2d24h",
        "2d 24h",
        "2.5d12h",
    ],
)
def test_three_days_can_be_written_in_many_ways(text):
    assert parse_duration(text) == 3 * DAY


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "empty"),
        ("7", "has no unit"),
        ("3M", "minutes or months"),
        ("3 months", "differ in length"),
        ("1,5d", "separators"),
        ("86 400 000", "separators"),
        ("86.400.000", "separators"),
        ("-2d", "negative"),
        ("12h1d", "out of order"),
        ("3 fortnights", "unknown unit"),
        ("72:00:00", "not a duration"),
        ("0.5ms", "whole number"),
        ("1e30", "longer than Kafka can store"),
    ],
)
def test_an_ambiguous_duration_is_refused_with_its_cause(text, cause):
    with pytest.raises(ValueError, match=cause):
        parse_duration(text)


@given(st.integers(0, MAX_DURATION_MS))
def test_a_formatted_duration_reads_back_exactly(ms):
    assert parse_duration(format_duration(ms)) == ms


@pytest.mark.parametrize(
    ("ms", "text"), [(DAY + HOUR + MINUTE, "1d1h"), (HOUR + MINUTE + 1500, "1h1m"), (-5, "0s")]
)
def test_a_rough_duration_keeps_two_units(ms, text):
    assert format_roughly(ms) == text
