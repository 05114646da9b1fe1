"""Reads what the docs say, so that tests can hold the product to it."""

import re

from tests.rigs.processes.command import CHECKOUT


def section(page, heading):
    text = (CHECKOUT / "docs" / page).read_text()
    return re.search(rf"^#+ {re.escape(heading)}\n(.*?)(?=^##+ |\Z)", text, re.MULTILINE | re.DOTALL)[1]


def table(page, heading):
    """The rows of the table under a heading, as lists of cells."""
    lines = [line for line in section(page, heading).splitlines() if line.startswith("|")]
    return [[cell.strip() for cell in line.strip("|").split("|")] for line in lines[2:]]


def quoted(cell):
    return re.findall(r"`([^`]+)`", cell)
