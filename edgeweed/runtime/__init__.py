"""Config, safety state, the control step and the threads around it."""
