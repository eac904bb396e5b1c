"""What every sensor shares: its rate, the distance that it implies, and the path over the ground."""
