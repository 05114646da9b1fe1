"""The alerts, the dashboard and the docs of the metrics, against a real Prometheus and a live daemon."""

import http.client
import json
import re
import subprocess
from urllib.parse import urlencode

import pytest
from prometheus_client.parser import text_string_to_metric_families
from ruamel.yaml import YAML

from elman.demo.process import Child
from elman.demo.server import HOST
from elman.node.metrics import Metrics
from tests.deploy.documents import quoted, table
from tests.rigs.processes.command import CHECKOUT
from tests.rigs.programs import require
from tests.rigs.waiting import wait_until
from tests.rigs.witness import DAY, HOUR
from tests.stories.checks import QUICK, lane

CONF = CHECKOUT / "conf"
RULES = YAML().load(CONF / "alerts.yaml")["groups"][0]["rules"]
DASHBOARD = json.loads((CONF / "grafana.json").read_text())
QUERIES = [target["expr"] for panel in DASHBOARD["panels"] for target in panel["targets"]]


def promtool(*arguments, input=""):
    command = [require("promtool"), *arguments]
    done = subprocess.run(command, input=input, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr


def exposed(scrape):
    """The type and the labels of each of elman's metrics."""
    return {
        family.name + "_total" * (family.type == "counter"): (
            family.type,
            {label for sample in family.samples for label in sample.labels} - {"le"},
        )
        for family in text_string_to_metric_families(scrape)
        if family.name.startswith("elman_")
    }


def documented():
    return {
        quoted(name)[0]: (kind, set(quoted(labels)))
        for name, kind, labels, _ in table("metrics.md", "Metrics")
    }


@pytest.fixture
def prometheus(tmp_path, elman):
    """Starts one on the shipped config, but quicker, and returns a function that calls its API."""
    program, port, children = require("prometheus"), elman.ports.take(), []

    def ask(path, **parameters):
        assert children[0].running or pytest.fail(children[0].output())
        link = http.client.HTTPConnection(HOST, port, timeout=30)
        try:
            link.request("GET", f"/api/v1/{path}?{urlencode(parameters)}")
            answer = link.getresponse()
            text = answer.read().decode()
        except OSError as error:
            raise AssertionError(error) from error
        finally:
            link.close()
        assert answer.status == 200, text
        return json.loads(text)["data"]

    def start(target, alertmanager):
        config = YAML().load(CONF / "prometheus.yaml")
        config["global"] = {"scrape_interval": "500ms", "evaluation_interval": "500ms"}
        config["rule_files"] = [str(CONF / name) for name in config["rule_files"]]
        config["scrape_configs"][0]["static_configs"][0]["targets"] = [target]
        config["alerting"]["alertmanagers"][0]["static_configs"][0]["targets"] = [alertmanager]
        (tmp_path / "prometheus.yaml").write_text(json.dumps(config))
        flags = "--config.file=prometheus.yaml", "--storage.tsdb.path=tsdb"
        command = [program, *flags, f"--web.listen-address={HOST}:{port}"]
        children.append(Child(command, tmp_path, tmp_path / "prometheus.log"))
        return ask

    yield start
    for child in children:
        child.kill()


def test_each_alert_fires_when_it_should_and_only_then():
    promtool("test", "rules", CONF / "alerts.test.yaml")
    cases = [
        case for test in YAML().load(CONF / "alerts.test.yaml")["tests"] for case in test["alert_rule_test"]
    ]
    assert {case["alertname"] for case in cases if case["exp_alerts"]} == {rule["alert"] for rule in RULES}


def test_the_docs_list_each_alert_with_its_severity_and_delay():
    assert [
        (quoted(name)[0], severity, delay) for name, severity, delay, _ in table("metrics.md", "Alerts")
    ] == [(rule["alert"], rule["labels"]["severity"], rule.get("for", "")) for rule in RULES]


def test_each_runbook_that_an_alert_links_exists():
    for link in {rule["annotations"].get("runbook") for rule in RULES} - {None}:
        page, _, anchor = link.partition("#")
        headings = re.findall(r"^#+ (.*)", (CHECKOUT / page).read_text(), re.MULTILINE)
        assert not anchor or anchor in [heading.lower().replace(" ", "-") for heading in headings]


def test_the_docs_list_each_metric_and_alerts_and_panels_use_no_other():
    names = exposed(Metrics().render().decode()).keys()
    assert documented().keys() == names
    used = re.findall(r"\belman_\w+", " ".join([*QUERIES, *(rule["expr"] for rule in RULES)]))
    assert {name.removesuffix("_bucket") for name in used} == names


def test_prometheus_scrapes_a_daemon_raises_its_alerts_and_answers_each_panel(
    prometheus, clean_kafka, elman, hooks
):
    witness, address = clean_kafka.witness, f"{HOST}:{elman.ports.take()}"
    witness.create_topic("events.acme.fw", retention=HOUR)
    held = lane(witness, "received.acme.fw", -1, [9 * DAY, 0])
    unread = lane(witness, "received.acme.vpn", 3 * DAY, [4 * DAY, 60 * HOUR, 0])
    witness.commit("parsec", unread, {0: 0})
    wait_until(lambda: witness.watermarks(unread) == (1, 3))
    # The broker uses this machine's disk, which may be nearly full, so `disk_filling` is only a notice.
    env = {"ELMAN_ADMIN__METRICS_ADDRESS": address, "ELMAN_WATCH__WARN_OF": "unread_expiring,unread_lost"}
    env["ELMAN_NOTIFY_OPS__URL"], alertmanager = hooks().url, hooks()
    daemon = elman.start("-b", clean_kafka.bootstrap, interval=QUICK, env=env)
    wait_until(
        lambda: daemon.metric("elman_topics", state="held") and daemon.metric("elman_corrections_total")
    )
    wait_until(lambda: daemon.metric("elman_unread_records_lost_total"))
    # It starts after the correction and the loss, so it sees neither counter rise.
    ask = prometheus(address, alertmanager.address)

    scrape = daemon.get("/metrics").text
    assert promtool("check", "metrics", input=scrape) == ""
    assert exposed(scrape) == documented()

    def alerts():
        return {alert["labels"]["alertname"]: alert["state"] for alert in ask("alerts")["alerts"]}

    firing = dict.fromkeys(("ElmanUnreadExpiring", "ElmanUnreadLost", "ElmanCorrectedTopics"), "firing")
    wait_until(lambda: alerts() == firing | {"ElmanTopicsHeld": "pending"})
    wait_until(
        lambda: {alert["labels"]["alertname"] for body in alertmanager.bodies for alert in body} >= {*firing}
    )
    assert {rule["health"] for rule in ask("rules")["groups"][0]["rules"]} == {"ok"}

    metric, label = re.fullmatch(
        r"label_values\((.*), (.*)\)", DASHBOARD["templating"]["list"][1]["query"]
    ).groups()
    [job] = ask(f"label/{label}/values", **{"match[]": metric})

    def values(query):
        found = ask("query", query=query.replace("$job", job).replace("$__rate_interval", "1m"))["result"]
        assert found, query
        assert "NaN" not in [series["value"][1] for series in found], query
        return {tuple(series["metric"].values()): float(series["value"][1]) for series in found}

    shown = wait_until(
        lambda: {
            panel["title"]: [values(one["expr"]) for one in panel["targets"]] for panel in DASHBOARD["panels"]
        }
    )
    figures = {"Leaders": 1, "Managed": 3, "Held": 1, "Failed": 0, "Contested": 0, "Nodes that warn": 0}
    figures |= {"Warnings": 2, "Blind spots": 0, "Lost in a day": 1}
    assert {title: shown[title][0][()] for title in figures} == figures
    assert shown["Held topics by cause"][0]["unconfirmed",] == 1
    longest, *others = shown["Longest retentions"][0].items()
    assert longest == ((held,), 1e12)
    assert dict(others) == {("events.acme.fw",): 3 * 86400, (unread,): 3 * 86400}
    assert shown["Risks by kind"][0]["overdue",] == 1
    assert shown["Soonest unread expiries"] == [{("parsec", unread): pytest.approx(12 * 3600, abs=600)}]
    assert shown["Disk use"][0].keys() == shown["Time until full"][0].keys()

    daemon.kill()
    wait_until(lambda: "ElmanNodeDown" in alerts())
