"""What the stories and the faults arrange, and how they all must end."""

import json
import re
from collections import Counter

from tests.rigs.waiting import wait_until
from tests.rigs.witness import DAY, HOUR

QUICK = "200ms"


def lane(witness, name, retention, ages, **shape):
    """A topic whose records are a segment each, so that they really expire one by one."""
    witness.create_topic(name, {"segment.ms": HOUR}, retention=retention, **shape)
    witness.produce(name, ages=ages)
    return name


def started(elman):
    """A daemon that has swept as the leader, and so knows the topics."""
    daemon = elman.start(interval=QUICK)
    wait_until(lambda: daemon.metric("elman_leader") == 1)
    return daemon.wait_sweeps(2)


def let_the_broker_expire(witness):
    """Return once the broker has looked at every topic for expired segments, from first to last."""
    for number in range(2):
        canary = lane(witness, f"canary-{number}", DAY, [2 * DAY, 0])
        wait_until(lambda canary=canary: witness.watermarks(canary) == (1, 2))
    witness.delete_topics("canary-0", "canary-1")


def by_topic(result):
    return {item["topic"]: item for item in result.json["items"]}


def changes(elman, **fields):
    """How often each topic's retention was corrected from each value, by the audit log."""
    lines = elman.audit(action="correct", outcome="applied", **fields)
    return Counter((line["topic"], int(line["before"]["retention.ms"])) for line in lines)


def assert_audit_whole(elman, witness=None):
    """No intent is left open and no id is there twice. Given a witness: Kafka has every line too."""

    def whole():
        journal = elman.state_dir / "journal.jsonl"
        assert not journal.exists() or journal.read_bytes() == b""
        ids = [line["id"] for line in elman.audit()]
        assert len(ids) == len(set(ids))
        if witness:
            assert "_elman.audit" in witness.topics()
            assert set(ids) <= {json.loads(one.value())["id"] for one in witness.consume("_elman.audit")}
        return True

    wait_until(whole)


def complaints(daemon):
    """The warnings and errors in the log, but for the audit lines, of which there is one to a change."""
    lines = daemon.log.splitlines()
    return [line for line in lines if re.search(r"\b(WARNING|ERROR)\b", line) and "audit id" not in line]
