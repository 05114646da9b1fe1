"""The process around a node: lifecycle, schedule, signals and log outputs."""

import os

# asab takes these when it is imported, and would read another program's config by rules of its own.
for _name in ("ASAB_CONFIG", "ASAB_VERBOSE"):
    os.environ.pop(_name, None)
