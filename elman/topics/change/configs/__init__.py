"""Setting and resetting topics' configs."""
