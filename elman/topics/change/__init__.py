"""Operations that change topics. Each is checked against the policy, and audited."""
