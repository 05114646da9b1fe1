import pytest
from hypothesis import given
from hypothesis import strategies as st

from elman.topics.errors import Invalid
from elman.topics.values import normal_changes, normal_value, with_units


@pytest.mark.parametrize(
    ("key", "written", "normal"),
    [
        ("retention.ms", "3d", "259200000"),
        ("retention.ms", "0", "0"),
        ("retention.ms", " 007 ", "7"),
        ("retention.ms", "6.048e+08", "604800000"),
        ("retention.ms", "Unlimited", "-1"),
        ("local.retention.ms", "-2", "-2"),
        ("retention.bytes", "1.5 GB", "1500000000"),
        ("segment.bytes", "256MiB", "268435456"),
        ("cleanup.policy", "[Compact, delete, compact]", "compact,delete"),
        ("compression.type", "none", "uncompressed"),
        ("preallocate", "yes", "true"),
        ("min.cleanable.dirty.ratio", ".00025", "2.5E-4"),
        ("min.insync.replicas", 2, "2"),
        ("message.timestamp.type", "LogAppendTime", "LogAppendTime"),
    ],
)
def test_a_value_is_put_in_the_brokers_form(key, written, normal):
    assert normal_value(key, written) == normal


@pytest.mark.parametrize(
    ("key", "written", "cause"),
    [
        ("retention.ms", "", "empty"),
        ("cleanup.policy", " ", "empty"),
        ("retention.ms", "3M", "minutes or months"),
        ("retention.ms", "1.5", "whole number"),
        ("retention.ms", "600.000", "separator"),
        ("retention.ms", "-3d", "negative"),
        ("retention.ms", "1d,segment.ms=1h", "one key"),
        ("segment.bytes", "3d", "unknown unit"),
        ("compression.type", "\x1b[2J", "control character"),
        ("retention ms", "1d", "no config key"),
    ],
)
def test_a_value_that_makes_no_sense_is_refused_with_its_cause(key, written, cause):
    with pytest.raises(Invalid, match=cause):
        normal_changes({key: written})


@given(st.sampled_from(["retention.ms", "flush.ms", "retention.bytes"]), st.integers(-2, 2**63 - 1))
def test_a_value_shown_with_units_reads_back_the_same(key, number):
    assert normal_value(key, with_units(key, str(number))) == str(number)
