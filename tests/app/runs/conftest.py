from tests.app.commands.conftest import run
from tests.app.window.conftest import open_window, user
from tests.engine.runs.conftest import project

__all__ = ["open_window", "project", "run", "user"]
