"""What reads the published status: the log, the summary and systemd's watchdog."""
