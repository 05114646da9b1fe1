"""A browser tab with the console in it, which notes all that no page of the console may do."""

import re

from playwright.sync_api import expect

PATIENCE_MS = 45_000
expect.set_options(timeout=PATIENCE_MS)

_REPORT_VIOLATIONS = """
addEventListener("securitypolicyviolation", (event) => console.error(`violates ${event.violatedDirective}`));
"""


class Tab:
    def __init__(self, page, url):
        self.page, self.url = page, url
        self.requests, self.complaints = [], []
        self._excuses = []
        self.verdict, self.dialog = page.locator("#verdict"), page.get_by_role("dialog")
        self.content, self.toast = page.locator("#page"), page.locator("#toast")
        self.identity = page.locator("#identity")
        page.set_default_timeout(PATIENCE_MS)
        page.add_init_script(_REPORT_VIOLATIONS)
        page.on("request", lambda request: self.requests.append(request))
        page.on("pageerror", lambda error: self.complaints.append(str(error)))
        page.on("console", self._hear)

    def go(self, route):
        """Returns once the page has all that it asked for."""
        self.page.goto(f"{self.url}/#/{route}")
        return self.settle()

    def settle(self):
        self.page.evaluate("new Promise(requestAnimationFrame)")
        expect(self.page.locator(".loading, [aria-busy]")).to_have_count(0)
        return self

    def refresh(self):
        """Makes every poll run now, as a change on the page does."""
        self.page.evaluate("import('./static/core/poll.js').then((polls) => polls.refreshAll())")

    def press(self, name):
        (self.dialog if self.dialog.count() else self.page).get_by_role(
            "button", name=name, exact=True
        ).click()

    def rows(self, table):
        return self.page.get_by_role("table", name=table, exact=True).locator("tbody tr")

    def column(self, table, title):
        return self.rows(table).locator(f"[data-label='{title}']")

    def hold(self, topic):
        return self.page.locator("article.hold").filter(has=self.page.get_by_role("heading", name=topic))

    def group(self, name):
        """A group's line on a topic's page."""
        return self.page.locator(".groups .line").filter(has=self.page.get_by_text(name, exact=True))

    def overhang(self):
        """How many pixels the page scrolls sideways."""
        return self.page.evaluate(
            "document.documentElement.scrollWidth - document.documentElement.clientWidth"
        )

    def excuse(self, *failures):
        """Chromium logs each failed request as an error. These statuses or codes are part of the test."""
        self._excuses += [re.compile(f"Failed to load resource: .*{failure}") for failure in failures]

    def faults(self):
        errors = [text for text in self.complaints if not any(one.match(text) for one in self._excuses)]
        return errors + [one.url for one in self.requests if not one.url.startswith(f"{self.url}/")]

    def _hear(self, message):
        if message.type in ("error", "warning"):
            self.complaints.append(message.text)
