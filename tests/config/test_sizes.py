import pytest

from elman.config.sizes import format_size, parse_size


@pytest.mark.parametrize(
    ("text", "size"),
    [
        ("512", 512),
        ("20MiB", 20 << 20),
        ("1.5 GB", 1_500_000_000),
        ("2kb", 2000),
        ("1Gi", 1 << 30),
        ("1.048576e+06", 1 << 20),
    ],
)
def test_a_size_is_read_in_binary_and_decimal_units(text, size):
    assert parse_size(text) == size


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "empty"),
        ("-1", "negative"),
        ("1,5GB", "not a size"),
        ("3 blocks", "unknown unit"),
        ("1.5", "whole"),
        ("9e99", "larger"),
    ],
)
def test_a_bad_size_is_refused_with_its_cause(text, cause):
    with pytest.raises(ValueError, match=cause):
        parse_size(text)


@pytest.mark.parametrize(
    ("size", "text"),
    [
        (0, "0 B"),
        (1023, "1023 B"),
        (1024, "1 KiB"),
        (48_000, "46.9 KiB"),
        ((1 << 20) - 1, "1 MiB"),
        (20 << 20, "20 MiB"),
    ],
)
def test_a_size_is_shown_in_the_largest_unit_that_fits(size, text):
    assert format_size(size) == text
