"""The process around a node: lifecycle, schedule, signals and log outputs."""
