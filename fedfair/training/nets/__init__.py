"""Train nets by local steps whose updates are summed."""
