"""From pulses to switched valves: the bridge process, and a driver for each kind of board."""
