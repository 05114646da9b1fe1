"""Topics that vanish while they are read, and topics that Kafka never cleans."""

import pytest

from tests.rigs.brokers.proxy import Api
from tests.rigs.witness import DAY
from tests.stories.checks import by_topic


@pytest.mark.parametrize("api", [Api.DESCRIBE_CONFIGS, Api.METADATA])
@pytest.mark.parametrize("command", ["list", "export"])
def test_a_topic_that_vanishes_meanwhile_is_left_out(kafka, elman, tenant, command, api):
    kept, gone = kafka.witness.create_topics([f"{tenant}.kept", f"{tenant}.gone"])
    fault = kafka.proxy.before(api, lambda: kafka.witness.delete_topics(gone), containing=gone)
    arguments = ("--prefix", tenant) if command == "list" else (f"{tenant}.*",)
    result = elman("topic", command, *arguments, "-b", kafka.proxy.bootstrap, expect=0)
    assert (fault.hits, result.stderr) == (1, "")
    assert kept in result.stdout
    assert gone not in result.stdout
    assert gone in elman("topic", "export", gone, "-b", kafka.bootstrap, expect=1).stderr


def test_an_empty_cleanup_policy_is_not_called_compacted(kafka, elman, tenant):
    if kafka.release < (4, 2):
        pytest.skip("older brokers give an empty cleanup.policy no meaning")
    elman.bootstrap, witness = kafka.bootstrap, kafka.witness
    empty = witness.create_topic(f"events.{tenant}.empty", {"cleanup.policy": ""}, retention=30 * DAY)
    compacted = witness.create_topic(f"events.{tenant}.c", {"cleanup.policy": "compact"}, retention=30 * DAY)
    witness.produce(empty, ages=[20 * DAY, 0])

    items = by_topic(elman("plan", "--tenant", tenant, "--json", expect=0))
    assert (items[empty]["reason"], items[compacted]["reason"]) == ("no_cleanup", "compacted")
    deletion = ("topic", "records", "delete", empty, "--older-than", "7d", "--dry-run")
    for command in (("explain", empty), ("risks", "--all"), ("topic", "describe", empty), deletion):
        result = elman(*command)
        assert "compact" not in result.stdout + result.stderr
        assert "empty" in (result.stdout + result.stderr).replace(empty, "") or "no_cleanup" in result.stdout
