"""What a run tells its user: the log, alarms, the closing verdict, and one HTML page."""
