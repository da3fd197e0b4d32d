from tests.app.window.conftest import _lenet_once, open_window, project, user

__all__ = ["_lenet_once", "open_window", "project", "user"]
