import os

from service.cli.storage_flags import DatabaseUrl, DataDir, StorageUrl

_THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")


def worker(
    data_dir: DataDir = None, database_url: DatabaseUrl = None, storage_url: StorageUrl = None
) -> None:
    """Run one more worker for training and bulk scoring."""
    from service.platform.settings import load_settings

    settings = load_settings(data_dir=data_dir, database_url=database_url, storage_url=storage_url)
    if settings.training_threads:
        # Numerical libraries read these once, as they are imported.
        os.environ.update(dict.fromkeys(_THREAD_VARIABLES, str(settings.training_threads)))

    from service.worker import run_worker

    run_worker(settings)
