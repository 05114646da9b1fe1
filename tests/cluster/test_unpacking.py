"""Record batches that aiokafka has packed, read a piece at a time."""

import struct
import tracemalloc

import cramjam
import pytest
from aiokafka.record.default_records import DefaultRecordBatchBuilder
from aiokafka.record.legacy_records import LegacyRecordBatchBuilder
from aiokafka.record.util import calc_crc32c
from hypothesis import given
from hypothesis import strategies as st

from elman.cluster.model import Record, Truncated
from elman.cluster.protocol import unpacking
from elman.cluster.protocol.record_batches import committed
from elman.cluster.protocol.unpacking import GZIP, LZ4, NONE, SNAPPY, ZSTD, TooLarge, zstd

MIB = 2**20
CODECS = [NONE, GZIP, SNAPPY, LZ4, ZSTD]


def packed(records, codec=NONE):
    builder = DefaultRecordBatchBuilder(2, codec, 0, -1, -1, -1, 2**31 - 1)
    for offset, one in enumerate(records):
        builder.append(offset, one.timestamp_ms or 0, one.key, one.value, list(one.headers))
    return bytes(builder.build())


def repacked(records, codec, compress):
    """As a client would send them that compresses in its own way."""
    plain = packed(records)
    checked = struct.pack(">h", codec) + plain[23:61] + bytes(compress(plain[61:]))
    return struct.pack(">qiibI", 0, 9 + len(checked), 0, 2, calc_crc32c(checked)) + checked


def read(data, offset=0, limit=1000):
    return committed(data, [], offset, limit, 8 * MIB)


payloads = st.none() | st.binary(max_size=300)
headers = st.lists(st.tuples(st.text(max_size=5), payloads), max_size=3).map(tuple)
contents = st.lists(st.tuples(payloads, payloads, st.integers(0, 2**50), headers), min_size=1, max_size=8)


@given(contents, st.sampled_from(CODECS), st.integers(0, 8), st.integers(1, 400))
def test_records_come_back_whole_wherever_the_pieces_end(contents, codec, offset, piece_bytes):
    records = [Record(*fields, offset=number) for number, fields in enumerate(contents)]
    data = packed(records, codec)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(unpacking, "_PIECE_BYTES", piece_bytes)
        assert read(data + data[:-1], offset) == (records[offset:], max(offset, len(records)))


@pytest.mark.parametrize("codec", [GZIP, SNAPPY, LZ4, ZSTD])
def test_the_last_record_of_a_huge_batch_takes_the_memory_of_one(codec):
    data = packed([Record(None, b"a" * MIB)] * 40, codec)
    tracemalloc.start()
    try:
        [last], _ = read(data, 39)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert (last.offset, last.value) == (39, b"a" * MIB)
    assert peak < 4 * MIB + 2 * len(data)


def test_of_a_huge_record_the_start_of_each_part_is_kept():
    huge = Record(b"k" * 9 * MIB, b"v" * MIB, 0, (("name", b"h" * 5000),) * 300)
    data = packed([huge, Record(None, b"next")], ZSTD)
    [first], _ = read(data)
    parts = first.key, first.value, first.headers[-1][1]
    assert all(isinstance(part, Truncated) for part in parts)
    assert [part.size for part in parts] == [9 * MIB, MIB, 5000]
    assert len(first.key) <= 8 * MIB
    assert (first.value, len(first.headers), first.omitted_headers) == (b"v" * 4096, 256, 44)
    assert [record.value for record in read(data, 1)[0]] == [b"next"]


def wide_zstd(data):
    packer = zstd.ZstdCompressor(options={zstd.CompressionParameter.window_log: 27})
    return packer.compress(data) + packer.flush()


@pytest.mark.parametrize(("codec", "compress"), [(SNAPPY, cramjam.snappy.compress_raw), (ZSTD, wide_zstd)])
def test_a_batch_that_must_be_held_whole_is_read_only_if_it_is_small(codec, compress):
    record = Record(None, b"a" * MIB)
    assert len(read(repacked([record] * 3, codec, compress))[0]) == 3
    with pytest.raises(TooLarge, match="24 MiB"):
        read(repacked([record] * 30, codec, compress), 29)


def test_no_batch_is_unpacked_without_end():
    source = unpacking.Unpacked(ZSTD, zstd.compress(bytes(9 * MIB)), limit=4 * MIB)
    with pytest.raises(TooLarge, match="4 MiB"):
        source.take(8 * MIB)


@pytest.mark.parametrize(("magic", "codec"), [(0, NONE), (0, GZIP), (1, NONE), (1, GZIP), (1, SNAPPY)])
def test_the_formats_before_kafka_0_11_are_read_within_a_limit(magic, codec):
    def old(values):
        builder = LegacyRecordBatchBuilder(magic, codec, 2**31 - 1)
        for offset, value in enumerate(values):
            builder.append(offset, 5, None, value)
        data = bytes(builder.build())
        return struct.pack(">q", len(values) - 1) + data[8:] if codec else data  # as a broker numbers it

    records, reached = read(old([b"a", b"b", b"c"]), 1)
    assert ([(record.offset, record.value) for record in records], reached) == ([(1, b"b"), (2, b"c")], 3)
    if codec:
        with pytest.raises(TooLarge):
            read(old([bytes(MIB)] * 30))
