"""The main job on a first start. It runs from a copy of the tests, in an environment without pytest."""

import sys

if __name__ == "__main__":
    from blobwire.app.window import launch
    from tests.app.window.user import User

    assert launch.__file__.startswith(sys.prefix)
    launch.make_application()
    user = User(launch.open_window(None))
    try:
        user.wait_for_data()
        assert user.model.problems == []
        user.set_solver(max_iter=200)
        user.model.set_solver_field("random_seed", 1)
        user.train()
        user.draw(3)
        print(user.answer_on_pad(), user.window.workspace.project.folder)
    finally:
        user.window.shut_down()
