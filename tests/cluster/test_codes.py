import pytest

from elman.cluster.codes import group_error, partition_error, sendable, topic_error
from elman.cluster.errors import Denied, UnknownTopic
from elman.cluster.model import NewPartitions


def test_an_error_gives_kafkas_name_the_brokers_message_and_a_remedy():
    error = topic_error(40, "orders", "AlterConfigs", "Unknown topic config name: x.")
    assert str(error) == (
        "INVALID_CONFIG for topic orders (Unknown topic config name: x): check the key's name and value"
    )
    assert (error.name, error.code, error.temporary, error.sent) == ("INVALID_CONFIG", 40, False, False)


def test_codes_that_elman_does_not_know_share_a_name_and_keep_their_number():
    first, second = topic_error(998, "orders", ""), topic_error(999, "orders", "")
    assert first.name == second.name == "UNKNOWN_ERROR_CODE"
    assert "999" in str(second)
    assert second.code == 999


@pytest.mark.parametrize(
    ("error", "acl"),
    [
        (topic_error(29, "orders", "AlterConfigs"), "AlterConfigs on topic orders"),
        (partition_error(29, "orders", 3, "Read"), "Read on topic orders"),
        (group_error(30, "siem", "Describe"), "Describe on group siem"),
        (group_error(29, "siem", "Describe"), "Describe on the topics of group siem"),
        (topic_error(31, "orders", "Create"), "Create on the cluster"),
    ],
)
def test_a_denial_names_the_missing_acl(error, acl):
    assert isinstance(error, Denied)
    assert str(error).endswith(f"the ACL {acl}")


def test_only_a_timeout_or_a_half_made_append_leaves_a_write_in_doubt():
    assert [code for code in range(-1, 200) if topic_error(code, "orders", "").sent] == [7, 20]


def test_a_brokers_message_stays_on_one_line_and_cannot_steer_a_terminal():
    error = topic_error(3, "a\nb", "", "first\r\nsecond\x1b[2J")
    assert isinstance(error, UnknownTopic)
    assert str(error).isprintable()
    assert "first second" in str(error)


def test_a_name_that_cannot_be_sent_fails_alone():
    names, refused = sendable(["a", "x" * 40_000, "\ud800", "a", "b"])
    assert names == ["a", "b"]
    assert [error.name for error in refused.values()] == ["INVALID_TOPIC_EXCEPTION"] * 2


@pytest.mark.parametrize(
    ("assignments", "message"), [([[1, 1]], "twice"), ([[-1]], "negative"), ([[1], [1, 2]], "same number")]
)
def test_an_assignment_that_no_cluster_could_take_is_refused_at_once(assignments, message):
    with pytest.raises(ValueError, match=message):
        NewPartitions(5, assignments)


def test_the_rest_of_an_assignment_is_left_to_the_controller():
    assert NewPartitions(0, [[99, 0], [0, 99]]).assignments == [[99, 0], [0, 99]]
