"""The field: its boundary and zones, where the robot is in it, and the ground that a job has treated."""
