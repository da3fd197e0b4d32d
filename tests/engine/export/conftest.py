import onnxruntime
import pytest

from blobwire.engine import Net
from blobwire.engine.export import export_model
from tests.conformance.conftest import oracle  # noqa: F401
from tests.engine.layers.nets import parse_net


def session_of(path):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(path, options)


def run_onnx(path, feed):
    session = session_of(path)
    return dict(zip((port.name for port in session.get_outputs()), session.run(None, feed), strict=True))


@pytest.fixture
def export(tmp_path):
    """Exports a net with the weights that its fillers draw, which stay in tmp_path."""

    def export(text, name="net.onnx", **options):
        with Net(parse_net(text), folder=tmp_path) as net:
            net.save(tmp_path / "net.caffemodel")
        kind = "onnx" if name.endswith(".onnx") else "caffe"
        return export_model(
            parse_net(text), tmp_path / "net.caffemodel", tmp_path / name, kind, folder=tmp_path, **options
        )

    return export
