"""Operations that only read: listings, partitions and records."""
