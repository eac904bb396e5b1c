"""Set a real rig up: the lens and the ground, the encoder's scale, and the timing of shots."""
