from hypothesis import strategies as st

from elman.policy.decide import Setting
from elman.policy.durations import DAY, HOUR
from elman.policy.retention import Retention
from elman.policy.rules import Bounds

# Few distinct values, so that a retention often sits exactly on a bound.
_EDGES = [-1, 0, HOUR, DAY - 1, DAY, 3 * DAY, 7 * DAY, 7 * DAY + 1, 90 * DAY, 2**63 - 1]
retentions = st.sampled_from(_EDGES).map(Retention.from_kafka)
settings = st.builds(Setting, retentions, st.booleans(), st.booleans())


@st.composite
def bounds(draw):
    low, optimal, high = sorted(draw(st.tuples(retentions, retentions, retentions)))
    return Bounds(low, draw(st.sampled_from([optimal, None])), high)
