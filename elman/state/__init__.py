"""What all nodes remember together: each topic's history, the exemptions and consumer groups' offsets."""
