"""The waits and periods that a test would otherwise have to sit out, in seconds.

Read them as `timings.NAME` when they are needed, and never copy one at import, so that tests can scale them.
"""

# Logging in

CREDENTIALS_TIMEOUT_S = 10.0
"""How long a connection waits for its ticket or token."""
TOKEN_TIMEOUT_S = 5.0
RENEW_TOKEN_AGAIN_S = 30.0

# Kafka's connections

HEDGE_AFTER_S = 2.0
"""A read that one broker has not answered after this long is also sent to the next."""
BRIEF_RETRIES_S = 2.0
"""How long a request is tried again while a leader or a coordinator moves."""
COORDINATOR_TIMEOUT_S = 3.0
"""How long a group coordinator may take over a request that it has no reason to hold back."""
BRIEF_WAIT_S = 3.0
"""How long Kafka gets for a question whose answer a command or a request can do without."""
SECOND_OPINION_S = 2.0
"""How long the other brokers get to confirm that one of elman's topics does not exist."""
CHECK_TOPIC_EVERY_S = 300.0
"""How often elman checks the config of its own topics, and tries one again that ACLs have denied."""
WRITE_STATE_S = 10.0
"""How long a write to `_elman.state` may take, with its retries. It holds the state folder's lock."""
WRITE_STATE_AGAIN_S = 30.0
"""How long changes stay in the state folder once such a write has been slow, and failed."""
MORE_BROKERS_S = 300.0
"""How long a daemon waits for more brokers before it creates elman's topics with too few replicas."""

# The election

SESSION_S = 10.0
"""The coordinator drops a member that is silent for this long. Only then can the lease move."""
LEASE_MARGIN_S = 3.0
"""A lease ends this much before its session, so that a leader's last write lands before the next one's."""
NO_COORDINATOR_S = 30.0
"""When the group has had no coordinator for this long, every node lengthens retentions by itself."""
HEARTBEAT_S = 1.0
LOGIN_RETRY_S = 5.0
ALONE_RETRY_S = 60.0
"""How often a node that may not join its group tries again."""
CHECK_ROLE_EVERY_S = 0.5
LEAVE_TIMEOUT_S = 2.0
"""How long a stopping node tries to leave its group and the list of nodes."""
READ_NODES_EVERY_S = 5.0
NODES_FRESH_S = 1.0
"""Callers that ask for the list of nodes within this time share one read of it."""

# Sweeps and writes

WRITE_BATCH_S = 0.4
"""How long a sweep's batch of writes should take. Another client's change may have to wait for one."""
READ_BACK_S = 5.0
"""How long elman waits for a broker to show a change."""
STRAGGLER_WAIT_S = 1.0
"""The wait once a broker shows part of a batch. The rest is then close behind, or was changed back."""
OTHER_ELMAN_S = 0.5
"""How long another elman gets to record a change as its own, before it is audited as someone else's."""
URGENT_MEASURE_S = 2.0
"""How long undoing a cut waits for its measurement. The broker may expire segments at any moment."""
MEASUREMENT_FRESH_S = 10.0
"""A measurement that is older than this is taken again before it is used."""
STUCK_AFTER_S = 120.0
"""No step of a sweep takes this long, since every wait for Kafka or the state folder times out sooner."""

# The audit log

FOLLOW_POLL_S = 0.5
PAUSE_MARGIN_S = 10.0
"""A pause between two sweeps counts as unwatched if it is longer than two intervals and this."""

# The API

QUEUE_WAIT_S = 25.0
"""How long a request waits for its turn. The console waits a little longer for an answer."""
SEND_ANSWER_S = 20.0
"""How long a client may take to receive an answer."""

# Notifications

NOTIFY_POLL_S = 1.0
NOTIFY_QUIET_S = 2.0
"""A message waits until no further line has come for this long, so that a burst makes one."""
NOTIFY_GATHER_S = 30.0
"""The longest that it waits for that."""
NOTIFY_TIMEOUT_S = 10.0
NOTIFY_FIRST_RETRY_S = 2.0
NOTIFY_MAX_RETRY_S = 300.0

# Reloading and stopping

RELOAD_POLL_S = 0.5
FILES_AT_REST_S = 1.0
"""How long config files must stay the same before they are loaded. Half a file is often a valid file."""
STOP_WAIT_S = 8.0
"""How long a stop waits for the batch in flight. Intents that are still open then stay in the journal."""
LAST_SHARE_S = 2.0
"""How long a stopping node tries to send its last state and audit lines to Kafka."""
DEMO_PAUSE_S = 6.0
"""The pause before each mistake that the demo makes."""
