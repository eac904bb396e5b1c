"""A field with known truth, and rigs that drive the runtime over it."""
