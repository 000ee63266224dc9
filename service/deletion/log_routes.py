"""Taking rows or values out of a log, and out of the monitors that have read it."""

from service.web.routing import new_router

router = new_router("log")
