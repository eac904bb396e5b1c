"""A wide boom as several computers: what a leader and its followers tell each other, and the link between them."""
