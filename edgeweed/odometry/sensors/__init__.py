"""An odometer for each kind of sensor. Each is handed its readings, and does no I/O."""
