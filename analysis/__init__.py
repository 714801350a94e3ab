"""Results, and what can be learned from them."""
