"""Public models, through the real command."""

import numpy as np
import pytest

from tests.app.commands.running import blobwire
from tests.engine.export.conftest import run_onnx
from tests.engine.layers.nets import assert_close

pytestmark = pytest.mark.shared


@pytest.mark.parametrize("name", ["lenet_mnist", "cifar10_quick_v1", "mtcnn_pnet", "mtcnn_rnet", "waifu2x_upconv7"])
def test_a_pretrained_model_gives_caffes_outputs_in_onnx(name, shared, tmp_path):
    folder = shared / "corpus/models" / name
    files = "--model", folder / "deploy.prototxt", "--weights", folder / "weights.caffemodel"
    assert "ONNX Runtime" in blobwire("export", *files, "--format", "onnx", tmp_path / "model.onnx").stdout
    arrays = np.load(folder / "expected.npz")
    feed, expected = (
        {key.removeprefix(side): arrays[key] for key in arrays if key.startswith(side)}
        for side in ("input:", "output:")
    )
    found = run_onnx(tmp_path / "model.onnx", feed)
    assert found.keys() == expected.keys()
    for blob, values in expected.items():
        assert_close(found[blob], values, blob)
