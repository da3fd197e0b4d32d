import subprocess
import sys
from pathlib import Path

from blobwire.engine.layers import layer_types
from blobwire.proto import messages
from blobwire.proto.field_help import field_help

FOLDER = Path(messages.__file__).parent


def test_the_descriptor_set_is_built_from_the_current_schema(tmp_path):
    built = tmp_path / "caffe.desc"
    command = ["-m", "grpc_tools.protoc", f"-I{FOLDER}", "--include_source_info", f"-o{built}", "caffe.proto"]
    subprocess.run([sys.executable, *command], check=True)
    assert built.read_bytes() == (FOLDER / "caffe.desc").read_bytes()


def test_help_and_rarity_come_from_the_comments():
    fields = messages.ConvolutionParameter.DESCRIPTOR.fields_by_name
    assert field_help(fields["num_output"]) == ("The number of filters, and so of output channels.", False)
    assert field_help(fields["pad_h"]).is_rare


def test_every_setting_of_a_layer_or_the_solver_has_help():
    blocks = messages.LayerParameter.DESCRIPTOR.fields_by_name
    used = [blocks[name].message_type for kind in layer_types().values() for name in kind.blocks if name in blocks]
    fields = [field for message in (*used, messages.SolverParameter.DESCRIPTOR) for field in message.fields]
    assert [field.name for field in fields if not field_help(field).text] == ["solver_type"]  # shown as `type`
