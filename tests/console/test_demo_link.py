import re

import pytest
from playwright.sync_api import expect

from tests.rigs.processes.daemon import Daemon


@pytest.fixture
def demo(elman):
    demo = Daemon(elman.command("demo", "--in-memory"), elman.environment(), elman.folder / "screen", None)
    yield demo
    demo.kill()


def test_the_demos_link_signs_in_and_its_token_stays_in_the_tab(demo, open_tab):
    url, token = re.search(r"Console +(\S+)/#token=(\S+)", demo.wait_log("/metrics").log).groups()
    tab = open_tab(url, token)
    expect(tab.verdict).to_contain_text("1 risk and 2 topics need you")
    assert tab.page.url == f"{url}/#/"

    tab.page.reload()
    tab.press("Accept loss in events.acme.archive")
    tab.press("Accept the loss")
    expect(tab.verdict).to_contain_text("1 risk and 1 topic need you")

    assert [request.url for request in tab.requests if token in request.url] == []
    assert tab.page.context.storage_state() == {"cookies": [], "origins": []}
    assert demo.log.count(token) == 1
