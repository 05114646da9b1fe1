import json
import os
import re
import subprocess

from elman.web.routes import ROUTES
from tests.rigs.processes.command import CHECKOUT
from tests.rigs.programs import require
from tests.rigs.witness import DAY
from tests.web.rigs import SECRETS

MANUAL = (CHECKOUT / "docs/api.md").read_text()


def test_the_curl_examples_do_what_they_say(api, witness):
    require("curl")
    archive = witness.create_topic("events.acme.archive", retention=-1)
    firewall = witness.create_topic("events.acme.firewall", retention=3 * DAY)
    witness.produce(archive, ages=[9 * DAY, 0])
    witness.produce(firewall, ages=[0] * 3)
    api.post("/admin/sweeps", {"topics": [archive]})

    done = subprocess.run(
        ["sh", "-ec", re.search(r"```sh\n(.*?)```", MANUAL, re.S)[1]],
        env={"PATH": os.environ["PATH"], "API": f"{api.daemon.url}/admin", "TOKEN": SECRETS["ops"]},
        capture_output=True,
        text=True,
        check=False,
    )

    assert done.returncode == 0, done.stdout + done.stderr
    answers = [json.loads(line) for line in done.stdout.splitlines()]
    assert archive in [item["topic"] for item in answers[1]["items"]]
    assert [(line["action"], line["principal"]) for line in answers[-1]["items"]] == [("config_set", "ops")]
    assert witness.retentions([archive, "events.acme.vpn"]) == {archive: 3 * DAY, "events.acme.vpn": 3 * DAY}
    assert (witness.overrides("orders"), len(witness.layout("orders"))) == ({"retention.ms": str(DAY)}, 3)
    assert witness.watermarks(firewall) == (2, 3)


def test_the_table_of_routes_names_all_that_each_takes():
    for route in ROUTES:
        models = route.arguments.values()
        names = {field.alias for model in models for field in model.model_fields.values()}
        names = {name for name in names - {"limit", "cursor"} if f"{{{name}}}" not in route.path}
        if names:
            row = re.search(rf"(?m)^\| `{route.method} {re.escape(route.path)}` \|.*\|(.*)\|$", MANUAL)
            assert set(re.findall(r"`(\w+)`", row[1])) == names, route.path
