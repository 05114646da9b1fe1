"""Deciding on adjustments: temporary retentions for consumers that are behind, and for disks that fill."""
