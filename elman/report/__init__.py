"""The report on retention for an auditor, and the daily summaries that it rests on."""
