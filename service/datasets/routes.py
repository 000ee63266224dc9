from service.platform.routing import new_router

router = new_router("datasets")
