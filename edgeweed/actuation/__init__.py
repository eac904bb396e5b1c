"""Weed cells to pulses, and the bridge process that switches the valves."""
