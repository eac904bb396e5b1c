"""From taps on a few photos to a model for the robot."""
