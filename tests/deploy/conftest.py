from tests.app.conftest import server  # noqa: F401
