"""Many matches among many players, on this machine or on Ray: `rate`, and the calibration."""
