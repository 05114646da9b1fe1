from tests.rigs.witness import DAY
from tests.topics.rigs import inline


def test_a_lane_is_created_with_the_configured_optimal_and_listed(elman, kafka, tenant):
    elman.bootstrap = kafka.bootstrap
    create = ("lane", "create", tenant, "fw", "-c", elman.config("[kafka]\nretention.ms_optimal=2d"))
    assert "INVALID_REPLICATION_FACTOR" in inline(elman, *create, "--replication-factor", 2, expect=1).stderr
    assert inline(elman, *create, "--partitions", 2).stdout.count("2 partitions, retention.ms=2d") == 3
    assert inline(elman, *create).stdout.count("kept") == 3

    (lane,) = inline(elman, "lane", "list", "--tenant", tenant, "--json").json["items"]
    assert list(kafka.witness.retentions(lane["topics"]).values()) == [2 * DAY] * 3
