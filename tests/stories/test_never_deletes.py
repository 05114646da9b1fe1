"""Whatever elman is told to do, every topic is still there afterwards."""

from tests.rigs.brokers.proxy import Api
from tests.rigs.witness import DAY
from tests.stories.checks import lane, started


def test_no_command_that_writes_and_no_daemon_asks_to_delete_a_topic(clean_kafka, elman):
    witness, proxy, elman.bootstrap = clean_kafka.witness, clean_kafka.proxy, clean_kafka.proxy.bootstrap
    topic = lane(witness, "events.acme.fw", -1, [9 * DAY, 0])
    bystanders = witness.create_topics(["billing", "others.gone"], retention=DAY)
    declared = elman.config("version: 1\ntopics:\n  - name: scratch\n    partitions: 1\n", "topics.yaml")

    elman("apply", "--accept-loss", expect=0)
    daemon = started(elman)
    for command in (
        f"audit revert {elman.audit(action='correct')[0]['id']}",
        f"exempt add {topic} --for 1h --reason replay",
        f"exempt remove {topic}",
        "lane create acme dns",
        f"topic apply -f {declared.name} --yes",
        f"topic config set {topic} --config retention.ms=2d --yes",
        f"topic config reset {topic} segment.ms --yes",
        f"topic partitions create {topic} --count 2",
        f"topic records delete {topic} --partition 0 --before-offset 2 --yes",
    ):
        elman(*command.split(), expect=0)
    elman("topic", "delete", topic, expect=2)
    assert daemon.request("DELETE", f"/admin/topics/{topic}").status == 405
    assert daemon.stop() == 0

    assert proxy.requests[Api.DELETE_TOPICS] == 0
    assert all(proxy.requests[api] for api in (Api.CREATE_TOPICS, Api.CREATE_PARTITIONS, Api.DELETE_RECORDS))
    assert {topic, *bystanders, "scratch", "events.acme.dns"} <= set(witness.topics())
