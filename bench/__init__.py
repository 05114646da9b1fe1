"""elman beside its peers on one real broker. docs/performance.md has the method."""
