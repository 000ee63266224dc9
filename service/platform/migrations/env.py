"""Alembic's entry point: runs on the connection that `migrate` has locked."""

from alembic import context

context.configure(connection=context.config.attributes["connection"], render_as_batch=True)
context.run_migrations()
