"""The process around a node: lifecycle, schedule, signals and log outputs."""

import os

# asab reads these variables when it is imported. They may be meant for another asab program, and elman
# reads its configuration itself.
for _name in ("ASAB_CONFIG", "ASAB_VERBOSE"):
    os.environ.pop(_name, None)
