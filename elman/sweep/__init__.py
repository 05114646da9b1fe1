"""The main job: list, describe, measure, decide, guard, write, verify."""
