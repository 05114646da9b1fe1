"""The sweep, which brings topics into the policy. `Sweeper` runs its stages, each of which has a module."""
