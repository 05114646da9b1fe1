"""Generated replies, encoded by aiokafka."""

from aiokafka.protocol.admin import DescribeConfigsResponse_v1
from aiokafka.protocol.metadata import MetadataResponse_v5
from hypothesis import strategies as st

names = st.text(max_size=12)
ids = st.integers(0, 2**31 - 1)
codes = st.sampled_from([0, 0, 0, 3, 5, 29, -1, 999])
optional = st.none() | names
_brokers = st.lists(ids, max_size=3)


@st.composite
def _partitions(draw):
    order = draw(st.permutations(range(draw(st.integers(0, 3)))))
    rest = st.tuples(st.just(-1) | ids, _brokers, _brokers, _brokers)
    return [(draw(codes), index, *draw(rest)) for index in order]


metadata = st.builds(
    MetadataResponse_v5,
    ids,
    st.lists(st.tuples(ids, names, ids, optional), max_size=3),
    optional,
    ids,
    st.lists(st.tuples(codes, names, st.booleans(), _partitions()), max_size=4),
)

_synonyms = st.lists(st.tuples(names, optional, st.integers(0, 8)), max_size=1)
_entries = st.lists(
    st.tuples(names, optional, st.booleans(), st.integers(0, 8), st.booleans(), _synonyms), max_size=3
)


@st.composite
def configs(draw):
    """Topics draw on a few configs, as real ones do, and one config begins like another."""
    few = draw(st.lists(_entries, min_size=1, max_size=2))
    entries = st.sampled_from([*few, few[0][:-1]])
    resources = st.tuples(codes, st.just("") | optional, st.just(2), names, entries)
    return DescribeConfigsResponse_v1(draw(ids), draw(st.lists(resources, max_size=5)))
