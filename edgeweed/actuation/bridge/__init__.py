"""The process that owns the board's port, and the pipeline's link to it."""
