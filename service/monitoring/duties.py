"""What every worker does for the monitors, again and again."""

from service.platform.context import Platform


def run_monitoring(platform: Platform) -> None:
    """Safe to run in several workers at once."""
