"""What a release stored opens whole.

Each folder here is named for a release's commit, and holds what that release wrote on a real broker: its
state folder, and its topics as lines of `[key, value]`. The exemption was added under a clock set to 2096.
"""

import json
from pathlib import Path

import pytest

from tests.rigs.witness import DAY
from tests.stories.checks import by_topic, lane, started

RELEASE = Path(__file__).with_name("d6e569e")
(COPY,) = RELEASE.glob("state/state-*.json")
CLUSTER_ID = COPY.stem.removeprefix("state-")
GOOD, EXEMPT, LAGGING, INHERITS, HELD = (
    f"events.acme.{name}" for name in ("good", "exempt", "lagging", "inherits", "held")
)


def restore_folder(elman, cluster_id):
    elman.state_dir.mkdir()
    for file in (RELEASE / "state").iterdir():
        content = file.read_text().replace(CLUSTER_ID, cluster_id)
        (elman.state_dir / file.name.replace(CLUSTER_ID, cluster_id)).write_text(content)


def restore_topics(witness, cluster_id):
    for file in RELEASE.glob("_elman.*.jsonl"):
        records = map(json.loads, file.read_text().replace(CLUSTER_ID, cluster_id).splitlines())
        keys, values = zip(*records, strict=True)
        cleanup = "delete" if file.stem == "_elman.audit" else "compact"
        witness.create_topic(file.stem, {"cleanup.policy": cleanup}, retention=365 * DAY)
        witness.produce(file.stem, values, keys=keys, ages=[0] * len(keys))


@pytest.fixture
def witness(clean_kafka, elman):
    """The release's topics, of which three were raised while it was being replaced."""
    witness, elman.bootstrap = clean_kafka.witness, clean_kafka.bootstrap
    for topic in (GOOD, EXEMPT, LAGGING):
        lane(witness, topic, 30 * DAY, [4 * DAY, 0])
    lane(witness, INHERITS, None, [4 * DAY, 0])
    lane(witness, HELD, -1, [40 * DAY, 0])
    return witness


@pytest.mark.parametrize("with_folder", [True, False])
def test_the_memory_exemptions_and_history_of_the_release_stay_in_force(witness, elman, with_folder):
    restore_topics(witness, witness.cluster_id())
    if with_folder:
        restore_folder(elman, witness.cluster_id())
    stored = [json.loads(line)["id"] for line in (RELEASE / "state/audit.jsonl").read_text().splitlines()]
    assert {line["id"] for line in elman("audit", "list", "--json", expect=0).json["items"]} == set(stored)

    applied = elman("apply", "--json", expect=3)
    assert {topic: (item["state"], item["hold"]) for topic, item in by_topic(applied).items()} == {
        GOOD: ("corrected", None),
        EXEMPT: ("skipped", None),
        LAGGING: ("held", "unread"),
        INHERITS: ("ok", None),
        HELD: ("held", "unconfirmed"),
    }
    assert (applied.stderr, applied.json["warnings"]) == ("", [])
    assert witness.retentions([GOOD, EXEMPT, LAGGING]) == {GOOD: 3 * DAY, EXEMPT: 30 * DAY, LAGGING: 30 * DAY}
    # The topics that the release knew have not appeared, and its one that is gone was deleted.
    assert [(line["action"], line["topic"]) for line in elman.audit() if line["id"] not in stored] == [
        ("observed", GOOD),
        ("correct", GOOD),
        ("observed", EXEMPT),
        ("observed", LAGGING),
        ("hold", LAGGING),
        ("deleted", "events.acme.short"),
    ]

    started(elman)
    (node,) = elman("status", "--json", expect=0).json["items"]
    released = json.loads(json.loads((RELEASE / "_elman.nodes.jsonl").read_text().splitlines()[0])[1])
    assert node["policyHash"] == released["policyHash"]
