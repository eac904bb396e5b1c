"""What feeds the control cycle: the cameras, the model and the speed source."""
