import pytest

from blobwire.canvas.editor import NetEditor
from blobwire.canvas.model import EditorModel
from blobwire.proto.document import SolverDocument
from blobwire.proto.net_document import NetDocument
from blobwire.resources import FOLDER
from tests.canvas.user import User
from tests.engine.data.sources import database, pixels

LENET = (FOLDER / "templates/lenet/net.prototxt").read_text()
SOLVER = (FOLDER / "templates/lenet/solver.prototxt").read_text()


@pytest.fixture(scope="session")
def project(tmp_path_factory):
    """A folder with small databases where the LeNet template looks for its own."""
    folder = tmp_path_factory.mktemp("project")
    (folder / "data").mkdir()
    for part, count in (("train", 10), ("test", 2000)):  # the solver tests on that many
        database(folder / f"data/starter_{part}_lmdb", pixels(count, 1, 28, 28), [n % 10 for n in range(count)])
    return folder


@pytest.fixture
def user(qtbot, project):
    """Somebody in front of an empty canvas."""
    model = EditorModel()
    model.load(NetDocument(), folder=project)
    editor = NetEditor(model)
    qtbot.addWidget(editor)
    editor.resize(1000, 900)
    with qtbot.waitActive(editor):
        editor.show()
        editor.activateWindow()
    editor.setFocus()
    return User(editor, qtbot)


@pytest.fixture
def lenet(user, project):
    """The same with LeNet open."""
    user.model.load(NetDocument(LENET), SolverDocument(SOLVER), project)
    user.wait()
    return user
