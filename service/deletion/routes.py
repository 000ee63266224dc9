from service.access.events import record_event
from service.access.guard import Actor, requires
from service.datasets.store import remove_dataset
from service.jobs.store import cancel_jobs_of, unfinished_job_using
from service.log.retention import clean_up_logs, delete_log_later
from service.platform.cleanup import clean_up_files
from service.platform.exceptions import Conflict
from service.platform.revision import bump_revision
from service.registry.store import find_model, get_model, remove_model
from service.registry.versions import delete_version_files
from service.web.routing import CurrentPlatform, new_router

# Each is listed in the API's documents beside what it deletes.
models_router, datasets_router = new_router("registry"), new_router("datasets")


@models_router.delete("/models/{name}", status_code=204, dependencies=[requires("admin")])
def delete_model(name: str, platform: CurrentPlatform, actor: Actor) -> None:
    """Remove the model with its versions, its log and its monitors, and cancel its jobs."""
    with platform.database.write() as connection:
        # Jobs are locked first, as a worker that registers a version does.
        had_jobs = cancel_jobs_of(connection, name, actor)
        bump_revision(connection)
        if had_jobs and find_model(connection, name) is None:
            return
        model = get_model(connection, name)
        delete_version_files(connection, model)
        delete_log_later(connection, model)
        remove_model(connection, model)
        record_event(connection, actor, "model.deleted", name)
    clean_up_logs(platform)
    clean_up_files(platform)


@datasets_router.delete("/datasets/{dataset_id}", status_code=204, dependencies=[requires("train")])
def delete_dataset(dataset_id: str, platform: CurrentPlatform, actor: Actor) -> None:
    """Remove the rows. Versions that were trained on them stay."""
    with platform.database.write() as connection:
        # Deleting first waits for any job that is being submitted, which the look below then sees.
        remove_dataset(connection, dataset_id)
        if job := unfinished_job_using(connection, dataset_id):
            raise Conflict(
                f"job {job} needs this dataset; wait for it to finish, or cancel it",
                kind="dataset-in-use",
            )
        record_event(connection, actor, "dataset.deleted", dataset_id)
    clean_up_files(platform)
