"""Monitors, their alerts and their notifications."""
