"""From a table and a job's settings to a checked, evaluated model."""
