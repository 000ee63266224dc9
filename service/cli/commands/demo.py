from service.cli.commands.serve import Port
from service.cli.storage_flags import DataDir


def demo(port: Port = None, data_dir: DataDir = None) -> None:
    """Start the service on synthetic data, and follow a fair model from an alert to its fix.

    It replaces the models demo-plain, demo-fair and demo-month, and touches no others.
    """
    from service.cli.demo.run import run_demo
    from service.platform.settings import load_settings

    run_demo(
        load_settings(
            host="127.0.0.1",
            port=port,
            data_dir=data_dir,
            processes=1,
            workers=1,
            monitor_interval_seconds=0.5,
            log_level="error",
        )
    )
