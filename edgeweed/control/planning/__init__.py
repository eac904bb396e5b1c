"""From the ground map to each lane's pulses."""
