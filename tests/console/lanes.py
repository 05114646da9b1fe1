"""The topics that the console's tests look at, and a config with a token of each role."""

from tests.rigs.witness import DAY, HOUR

WRITE_TOKEN, READ_TOKEN = "write-0123456789abcdef", "read-0123456789abcdef"
MARKUP = """</pre></td><img class="planted" src="static/icon.svg"><script>throw "ran"</script>&amp;"""
UNREAD, UNCONFIRMED = "events.globex.windows", "events.acme.archive"
"""The two that are held."""
CORRECTED, FINE, COMPACTED = "received.acme.dns", "events.acme.firewall", "events.acme.lookups"
LONG = f"events.{'t' * 60}.{'s' * 150}"
UNMANAGED = "billing"
MANAGED = sorted([UNREAD, UNCONFIRMED, CORRECTED, FINE, COMPACTED, LONG])
ROOMY_DISK = {"ELMAN_WATCH__DISK_AT": "100%"}
"""The brokers use this machine's disk, and no verdict may depend on how full that is."""


def config(elman):
    text = ""
    for name, role, secret in (("oncall", "write", WRITE_TOKEN), ("viewer", "read", READ_TOKEN)):
        file = elman.config(secret, f"{name}.token")
        file.chmod(0o600)
        text += f"[token:{name}]\nrole={role}\nfile={file}\n"
    return elman.config(text)


def create_holds(witness):
    witness.create_topic(UNREAD, retention=14 * DAY, partitions=2)
    witness.produce(UNREAD, ages=[9 * DAY, 8 * DAY, 7 * DAY, 6 * DAY, HOUR])
    witness.commit("siem", UNREAD, {0: 1})
    witness.create_topic(UNCONFIRMED, retention=-1)
    witness.produce(UNCONFIRMED, ages=[*range(20 * DAY, 13 * DAY, -DAY), HOUR])


def create_all(witness):
    create_holds(witness)
    witness.create_topic(CORRECTED, retention=HOUR)
    witness.create_topic(COMPACTED, {"cleanup.policy": "compact"})
    witness.create_topics([FINE, LONG, UNMANAGED], retention=2 * DAY, partitions=2)
    witness.produce(FINE, [f"line {number}" for number in range(45)], ages=range(45 * 60_000, 0, -60_000))
    values = [MARKUP, b"\x00\xff", "x" * 5000, '{"id": 9007199254740993}', None]
    witness.produce(FINE, values, keys=[MARKUP] * 5, headers=[(MARKUP, MARKUP)], partition=1, ages=[0] * 5)
    witness.commit(MARKUP, FINE, {0: 40, 1: 5})
