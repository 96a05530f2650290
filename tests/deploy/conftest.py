from tests.service.conftest import server  # noqa: F401
