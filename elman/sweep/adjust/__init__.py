"""What a sweep does for adjustments besides evaluating them, and how it explains them."""
