"""Tells people of audit lines, through webhooks, Slack or Apprise."""
