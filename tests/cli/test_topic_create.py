"""`elman topic create`, on a real broker."""

from tests.rigs.waiting import wait_until
from tests.rigs.witness import DAY


def test_a_topic_is_created_once_and_audited(kafka, elman, tenant):
    elman.bootstrap, name = kafka.bootstrap, f"events.{tenant}.dns"
    command = ("topic", "create", name, "--partitions", 2, "--config", "retention.ms=2d")
    assert "It would create" in elman(*command, "--dry-run", expect=0).stdout
    kafka.witness.catch_up(kafka.ids)
    assert name not in kafka.witness.topics()

    assert f"Created {name} with 2 partitions" in elman(*command, expect=0).stdout
    wait_until(lambda: name in kafka.witness.topics())
    assert (len(kafka.witness.layout(name)), kafka.witness.retention(name)) == (2, 2 * DAY)
    for again in (command, (*command, "--dry-run")):
        assert f"there is a topic {name}" in elman(*again, expect=1).stderr
    assert [line["outcome"] for line in elman.audit(topic=name)] == ["applied"]


def test_a_retention_outside_the_bounds_needs_an_exemption(clean_kafka, elman):
    elman.bootstrap = clean_kafka.bootstrap
    command = ("topic", "create", "events.acme.dns", "--config", "retention.ms=90d")
    assert "--exempt-for" in elman(*command, expect=1).stderr
    assert "events.acme.dns" not in clean_kafka.witness.topics()
    elman(*command, "--exempt-for", "1h", "--reason", "replay", expect=0)
    elman.another()("apply", expect=0)
    assert clean_kafka.witness.retention("events.acme.dns") == 90 * DAY


def test_what_kafka_or_elman_refuses_is_named_and_not_created(kafka, elman, tenant):
    elman.bootstrap = kafka.bootstrap
    for name, options, code, cause in (
        (tenant, ("--replication-factor", 3), 1, "INVALID_REPLICATION_FACTOR"),
        (tenant, ("--partitions", 0), 2, "partitions"),
        (tenant, ("--config", "retention.ms"), 2, "KEY=VALUE"),
        (f"{tenant}/x", (), 2, "topic name"),
        (f"_elman.{tenant}", (), 1, "_elman."),
    ):
        assert cause in elman("topic", "create", name, *options, expect=code).stderr
    assert [name for name in kafka.witness.topics() if tenant in name] == []
