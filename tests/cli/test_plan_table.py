"""What `plan` prints of a cluster with many holds, and the daemon's line for one."""

from elman.audit.record import AuditRecord
from elman.audit.wording import log_line
from tests.rigs.witness import DAY
from tests.stories.checks import lane
from tests.topics.rigs import inline


def test_holds_are_sorted_by_loss_and_summed_up_without_footnotes(kafka, elman, tenant):
    witness, elman.bootstrap = kafka.witness, kafka.bootstrap
    small, large, unread = (
        lane(witness, f"events.{tenant}.{name}", 30 * DAY, [9 * DAY] * old + [0])
        for name, old in {"a": 2, "b": 5, "c": 1}.items()
    )
    witness.commit(tenant, unread, {0: 0})

    lines = inline(elman, "plan", f"events.{tenant}.*").stdout.splitlines()

    assert [line.split()[1] for line in lines[1:4]] == [unread, large, small]
    assert lines[1].endswith(f"{tenant} has 2 unread; then unconfirmed")
    assert lines[2].endswith("never seen within bounds")
    assert "5 records  0 to " in lines[2]
    assert not [line for line in lines[4:] if tenant in line]
    assert lines[-2].startswith("In all about 8 records of 3 topics may be lost, which frees at most ")
    assert "per replica and maybe nothing" in inline(elman, "explain", large).stdout


def test_the_log_line_of_a_hold_is_short():
    hold = AuditRecord(
        action="hold",
        topic="received.cyberdyne.microsoft-windows",
        hold="unread",
        before={"retention.ms": "-1"},
        after={"retention.ms": str(3 * DAY)},
        impact={"records": 123_456_789, "unreadGroups": ["parsec-cyberdyne", "siem", "archive"]},
        note="The whole story. " * 20,
    )
    line = log_line(hold)
    assert "about 123,456,789 records. Behind: parsec-cyberdyne and 2 more." in line
    assert len(line) < 200
