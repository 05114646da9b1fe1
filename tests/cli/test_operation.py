import pytest

from elman.cli.topic.operation import conclude
from elman.cluster.codes import ErrorCode, no_such_topic, topic_error
from elman.cluster.errors import KafkaError
from elman.topics.change.configs.model import ConfigChange
from elman.topics.errors import NeedsConsent, Remedy
from elman.topics.values import without_secrets


@pytest.mark.parametrize(
    ("error", "start"),
    [
        (KafkaError("UNREACHABLE", "cannot reach Kafka"), "a: cannot reach Kafka"),
        (
            topic_error(ErrorCode.CLUSTER_AUTHORIZATION_FAILED, "a", "Alter"),
            "a: CLUSTER_AUTHORIZATION_FAILED",
        ),
        (without_secrets(topic_error(ErrorCode.INVALID_CONFIG, "a", "", "pw"), ["pw"]), "a: INVALID_CONFIG:"),
        (topic_error(ErrorCode.INVALID_CONFIG, "a"), "INVALID_CONFIG for topic a"),
        (no_such_topic("a", []), "UNKNOWN_TOPIC_OR_PARTITION: there is no topic a"),
        (NeedsConsent("a", "records would expire", Remedy.ACCEPT_LOSS), "a: records would expire"),
    ],
)
def test_an_error_names_its_topic_once_even_if_the_name_is_part_of_other_words(capsys, error, start):
    with pytest.raises(SystemExit):
        conclude([ConfigChange("a", error=error)])
    assert capsys.readouterr().err.startswith(f"error: {start}")
