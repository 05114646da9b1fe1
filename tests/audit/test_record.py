import json

from hypothesis import given
from hypothesis import strategies as st

from elman.audit.record import AuditRecord
from elman.audit.wording import format_change
from elman.text import printable

VERSION_1 = (
    b'{"v": 1, "id": "7f", "atMs": 1798171200000, "clusterId": "c", "node": "broker-1", "principal": "elman",'
    b' "action": "correct", "topic": "events.acme.firewall", "reason": "above_max", "rule": "default",'
    b' "before": {"retention.ms": "-1"}, "after": {"retention.ms": "259200000"}, "inherited": true,'
    b' "impact": {"records": 120, "bytes": 48000, "unreadGroups": []}, "outcome": "applied", "error": null}'
)


def test_a_line_of_format_1_is_read_whole():
    record = AuditRecord.from_line(VERSION_1)
    assert json.loads(VERSION_1).items() <= record.to_json().items()
    assert record.inherited_keys == ("retention.ms",)


@given(st.text())
def test_any_text_stays_on_one_line_and_comes_back_the_same(text):
    record = AuditRecord(action="exempt_add", principal=text, note=text, after={text: text})
    assert len(record.to_line().decode().splitlines()) == 1
    assert AuditRecord.from_line(record.to_line()) == record
    assert printable(text).isprintable()


def test_only_what_a_terminal_would_act_on_is_escaped():
    assert printable("Plzeň [red]\x1b[2J\n\u202e") == r"Plzeň [red]\x1b[2J\n\u202e"


def test_every_duration_is_shown_with_its_unit():
    after = {"retention.ms": "-1", "segment.ms": "3600000", "flush.ms": "9223372036854775807"}
    assert format_change(AuditRecord(action="config_set", principal="root", after=after)) == (
        "retention.ms unlimited, segment.ms 1h, flush.ms 9223372036854775807"
    )
