"""The only imports from below `elman`: what nodes tell each other in an election, which needs a broker."""

from elman.cluster.membership import PROTOCOL, PROTOCOL_TYPE
from elman.fleet.lease import Claim, Grant


def election_messages():
    return [
        f"protocol type {PROTOCOL_TYPE}, protocol {PROTOCOL}",
        f"JoinGroup {Claim('node-1', 3, True, True).encode().decode()}",
        f"SyncGroup {Grant('member-1', 'node-1', 3, 7, ('node-1', 'node-2')).encode().decode()}",
    ]
