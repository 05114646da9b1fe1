import json
import re
import subprocess
import sys
from email.utils import formatdate
from time import time

import pytest

from elman import timings
from elman.audit.record import AuditRecord
from elman.config.model import NotifyTarget
from elman.notify import formats
from elman.notify.delivery import DeliveryFailed, deliver
from elman.notify.digest import Digest
from elman.notify.message import message_of
from elman.policy.actions import Action
from tests.rigs.hook import HANG, SECRET

CUT = {"before": {"retention.ms": "-1"}, "after": {"retention.ms": "259200000"}, "at_ms": 1_800_000_000_000}
HOSTILE = "<!channel> <@U1> @here *bold* _it_ `x` <https://evil.example|click> & \n\x1b[31m\ud800"


def hold(topic, records, groups=()):
    impact = {"records": records, "unreadGroups": list(groups)}
    return AuditRecord(
        action="hold", topic=topic, hold="unread" if groups else "unconfirmed", impact=impact, **CUT
    )


def message(*records):
    digest = Digest()
    digest.add(records)
    return message_of(digest, "abc")


def test_one_hold_is_a_sentence_with_the_next_step():
    one = message(hold("events.acme.fw", 250, ["siem"]))
    assert (one.title, one.body) == (
        "elman: 1 cut held",
        "The cut of events.acme.fw from unlimited to 3d was held, because siem has unread records. "
        "It would expire about 250 records.\n"
        "Next: see whether it is still held, and what ends that: elman explain events.acme.fw\n\n"
        "Kafka cluster abc, at 2027-01-15 08:00:00Z.",
    )


def test_many_lines_are_counts_and_the_worst_few_with_losses_first():
    holds = [hold(f"events.acme.s{number}", number) for number in range(499)] + [hold("behind", 1, ["siem"])]
    lost = [AuditRecord(action="lost", records=number, note=f"siem has lost {number}") for number in (7, 30)]
    body = formats.as_json(message(*holds, *lost), "abc")
    assert (body["title"], body["count"]) == ("elman: 37 records lost unread, 500 cuts held", 502)
    assert body["counts"] == {"lost": 2, "hold": 500}
    worst = [None, None, "behind", *(f"events.acme.s{number}" for number in (498, 497, 496, 495))]
    assert [item["topic"] for item in body["items"]] == worst
    assert "The other 495 are in: elman audit list --action hold --since " in body["text"]
    assert len(body["text"]) < 2000


def test_a_write_that_failed_is_not_worded_as_done():
    fields = {"action": "adjust", "topic": "t", "reason": "lagging_consumer", "group": "siem", **CUT}
    assert message(AuditRecord(**fields, outcome="applied")).body.startswith(
        "elman changed t from unlimited to 3d"
    )
    failed = message(AuditRecord(**fields, outcome="failed", error="denied")).body
    assert failed.startswith(
        "This failed: elman changed t from unlimited to 3d, because siem is behind. denied."
    )


@pytest.mark.parametrize("action", Action)
def test_no_text_of_a_line_can_mention_or_format_in_slack_or_break_its_limits(action):
    fields = dict.fromkeys(("topic", "note", "group", "principal", "error", "reason"), HOSTILE * 40)
    impact = {"unreadGroups": [HOSTILE], "records": HOSTILE}
    body = formats.as_slack(
        message(*(AuditRecord(action=action, impact=impact, **fields, **CUT) for _ in range(9)))
    )
    texts = [block["text"] for block in body["blocks"]]
    assert {(text["type"], text["emoji"], body["mrkdwn"]) for text in texts} == {("plain_text", False, False)}
    assert all(0 < len(text["text"]) <= 3000 for text in texts)
    for text in (body["text"], *(text["text"] for text in texts)):
        assert not re.search(r"[<>\x1b]|@\w|&(?!amp;|lt;|gt;)", text)
    json.dumps(body, ensure_ascii=False).encode()


async def send(url, format="json"):
    await deliver(NotifyTarget("ops", url, format, ()), message(hold("events.acme.fw", 1, [HOSTILE])), "abc")


@pytest.mark.parametrize(
    ("answer", "cause", "wait_s"),
    [
        ((500, {}), "it answered 500 Internal Server Error", 0),
        ((429, {"Retry-After": "120"}), "it answered 429 Too Many Requests", 120),
        ((503, {"Retry-After": "in a date"}), "it answered 503 Service Unavailable", 600),
        ((429, {"Retry-After": "9" * 400}), "it answered 429 Too Many Requests", 3600),
        ((499, {"Retry-After": "soon"}), "it answered 499", 0),
        (HANG, "it did not answer within 1s", 0),
    ],
)
async def test_a_failure_has_its_cause_and_the_wait_that_was_asked_for(
    hooks, monkeypatch, answer, cause, wait_s
):
    hook = hooks()
    hook.answer = (503, {"Retry-After": formatdate(time() + 600, usegmt=True)}) if wait_s == 600 else answer
    if answer == HANG:
        monkeypatch.setattr(timings, "NOTIFY_TIMEOUT_S", 1)
    with pytest.raises(DeliveryFailed) as failure:
        await send(hook.url)
    assert (str(failure.value), failure.value.retry_after_s) == (cause, pytest.approx(wait_s, abs=30))


@pytest.mark.parametrize("format", ["json", "slack", "apprise"])
async def test_a_url_goes_out_as_written_and_no_redirect_is_followed(hooks, caplog, format):
    hook, elsewhere = hooks(), hooks()
    url = hook.url.replace("http://", "json://") if format == "apprise" else f"{hook.url}?sig=a%2Fb%3d"
    await send(url, format)
    assert "events.acme.fw" in json.dumps(hook.bodies)
    assert not re.search("<!|@U|@here", hook.bodies[0]["message" if format == "apprise" else "text"])
    assert format == "apprise" or hook.tries[0][1].endswith("?sig=a%2Fb%3d")
    hook.answer = 307, {"Location": elsewhere.url}
    with caplog.at_level("DEBUG"), pytest.raises(DeliveryFailed) as failure:
        await send(url, format)
    assert elsewhere.tries == []
    assert SECRET not in str(failure.value) + caplog.text


def test_the_command_sends_one_message_to_each_target_and_names_no_url(elman, hooks):
    good, dead = hooks(), f"127.0.0.1:{elman.ports.take()}"
    tls = hooks().url.replace("http:", "https:")
    urls = {"ops": good.url, "dead": f"http://me:{SECRET}@{dead}/{SECRET}", "tls": tls}
    path = elman.config("".join(f"[notify:{name}]\nurl={url}\n" for name, url in urls.items()))
    result = elman("notify", "test", "-c", path, expect=1)
    assert result.stdout == "[notify:ops] took the message.\n"
    assert result.stderr.splitlines() == [
        "error: [notify:dead]: the connection failed: Connection refused",
        "error: [notify:tls]: TLS failed; is it an https:// address?",
    ]
    only = elman("notify", "test", "ops", "--json", "-c", path, expect=0)
    assert only.json == {"items": [{"target": "ops", "error": None}]}
    assert [body["title"] for body in good.bodies] == ["elman: a test"] * 2
    assert "the targets are ops, dead, tls" in elman("notify", "test", "mail", "-c", path, expect=2).stderr
    assert "no target is configured" in elman("notify", "test", expect=2).stderr


@pytest.mark.slow
def test_apprise_is_imported_only_to_send():
    code = (
        "import sys, elman.daemon.application, elman.cli.commands.notify; sys.exit('apprise' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
