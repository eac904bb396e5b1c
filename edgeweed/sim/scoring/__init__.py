"""Score each tool by its own purpose, from the true world and the board's edges alone."""
