"""Reading the log straight from the database, as an oracle beside the routes."""

from sqlalchemy import func, select

from service.log.codes import SERVED
from service.log.tables import counts, predictions
from service.registry.store import get_model


def logged_rows(platform, name):
    with platform.database.read() as connection:
        query = select(predictions).where(predictions.c.model_id == get_model(connection, name).id)
        return connection.execute(query.order_by(predictions.c.seq)).all()


def counted_rows(platform, name):
    with platform.database.read() as connection:
        mine = counts.c.model_id == get_model(connection, name).id
        return (
            connection.scalar(select(func.sum(counts.c.rows)).where(mine, counts.c.role == SERVED))
            or 0
        )
