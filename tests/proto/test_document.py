import pytest

from blobwire.proto.document import SolverDocument
from blobwire.proto.errors import BlobwireError
from blobwire.proto.limits import MAX_BLOCK_WORDS, MAX_DEPTH, MAX_LAYERS, MAX_MISTAKES, MAX_TEXT_BYTES
from blobwire.proto.messages import LayerParameter, PoolingParameter
from blobwire.proto.net_document import HEADER_ID, NetDocument
from blobwire.proto.prototxt import read_net, read_solver
from blobwire.proto.values import Raw

NET = """\
name: "tiny"
# Reads the picture
layer {
  name: "data"
  type: "Input"
  top: "data"
  input_param { shape { dim: [1, 3, 8, 8] } }
}
layer {
  name: "conv"  # the only one
  type: "Convolution"
  bottom: "data"
  top: "conv"
  convolution_param {
    num_output: 4
    kernel_size: 3
  }
}
"""


def first(text, field, value):
    net = NetDocument(text)
    return net.set_in_layer(net.layers[0].id, field, value).text


@pytest.mark.parametrize(
    ("text", "field", "value", "expected"),
    [
        ('layer { name: "a" }', "name", 'b"\\', r'layer { name: "b\"\\" }'),
        ('layer { name: "a" }', "top", ["x", "y"], 'layer { name: "a" top: "x" top: "y" }'),
        ('layer {\n\tname: "a" # c\n}', "type", "ReLU", 'layer {\n\tname: "a" # c\n\ttype: "ReLU"\n}'),
        ('layer {\r\n  name: "a"\r\n}\r\n', "top[0]", "t", 'layer {\r\n  name: "a"\r\n  top: "t"\r\n}\r\n'),
        ("layer {}", "relu_param.negative_slope", 0.1, "layer {\n  relu_param {\n    negative_slope: 0.1\n  }\n}"),
        ("layer { loss_weight: 1. }", "loss_weight[0]", 1.0, "layer { loss_weight: 1. }"),
        ("layer { loss_weight: [1, 2, 3] }", "loss_weight[1]", None, "layer { loss_weight: [1, 3] }"),
        ("layer { loss_weight: [1, 2, 3] }", "loss_weight", [7], "layer { loss_weight: [7] }"),
        ("layer { loss_weight: [1, 2] }", "loss_weight", [5, 6, 7], "layer { loss_weight: [5, 6] loss_weight: 7 }"),
        ('layer {\n  top: "a" # why\n  top: "b"\n}', "top", None, "layer {\n  # why\n}"),
        ("layer { include: < phase: TEST > }", "include[0].phase", 0, "layer { include: < phase: TRAIN > }"),
        ("layer { fork { size: 1 } }", "fork.size", Raw("BIG"), "layer { fork { size: BIG } }"),
    ],
)
def test_an_edit_follows_the_style_around_it(text, field, value, expected):
    assert first(text, field, value) == expected


@pytest.mark.parametrize("value", [-1, 1.5, "many", 2**32])
def test_a_value_that_does_not_suit_is_refused(value):
    with pytest.raises(BlobwireError, match='"num_output" needs a whole number'):
        first("layer {}", "convolution_param.num_output", value)


@pytest.mark.parametrize(
    ("wrong", "place", "said"),
    [
        (("num_output: 4", "num_output 4"), "15:5", 'Expected ":" or "{" after "num_output"'),
        (("num_output: 4", "num_output: four"), "15:17", 'needs a whole number, not "four"'),
        (("num_output", "num_outputs"), "15:5", 'Did you mean "num_output"?'),
        (('top: "conv"', 'top: "conv'), "13:8", "no closing quote"),
        (('top: "conv"', "top: conv"), "13:8", "needs quotes"),
        (("} }\n}", "} }\n"), "3:1", '"layer" has no closing "}"'),
        (("} }\n}", "} }\n}}"), "8:2", "closes nothing"),
        (("num_output: 4", "num_output: 4 num_output: 4"), "15:19", "given twice"),
        (('top: "conv"\n  convolution_param {', 'convolution_param { top: "conv"'), "13:23", "in the layer itself"),
    ],
)
def test_a_mistake_has_its_place_and_spoils_nothing_else(wrong, place, said, tmp_path):
    path = tmp_path / "net.prototxt"
    path.write_text(NET.replace(*wrong))
    with pytest.raises(BlobwireError) as raised:
        read_net(path)
    assert str(raised.value).startswith(f"{path}:{place}: ")
    assert said in str(raised.value)
    net = NetDocument.read(path)
    assert [(layer.name, list(layer.top)) for layer in net.message.layer] == [("data", ["data"]), ("conv", ["conv"])]
    (mistake,) = net.diagnostics
    if "four" not in wrong[1]:
        repaired = net.spliced(mistake.repair.splices)
        assert (repaired.diagnostics, repaired.message) == ([], NetDocument(NET).message)


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeff" + NET,
        NET.replace("#", "//"),
        NET.replace('"conv"', "“conv”").replace('"data"', "”data″"),
        NET.replace("  ", "\u00a0\u3000").replace("name:", "name："),
    ],
)
def test_text_from_a_web_page_is_read_and_saved_as_caffe_needs_it(saved, tmp_path):
    (tmp_path / "net").write_text(saved, encoding="utf-8")
    assert NetDocument.read(tmp_path / "net").to_bytes() == NET.encode()
    assert NetDocument(saved).message == NetDocument(NET).message


def test_strings_and_comments_keep_their_odd_characters(tmp_path):
    saved = 'name: "http://a “b” #c"  # it’s\u00a0“so” // '.encode() + b"\xb5\xe9\n"
    (tmp_path / "net").write_bytes(saved)
    net = NetDocument.read(tmp_path / "net")
    assert (net.to_bytes(), net.message.name) == (saved, "http://a “b” #c")


@pytest.mark.parametrize(("written", "meant"), [(r"C:\new\train", "C:/new/train"), ("runs\\", "runs/")])
def test_a_windows_path_is_read_as_meant_and_flagged(written, meant):
    solver = SolverDocument(f'snapshot_prefix: "{written}"\nmax_iter: 3\n')
    assert (solver.message.snapshot_prefix, solver.message.max_iter) == (meant, 3)
    assert [found.kind for found in solver.diagnostics] == ["portability"]


def test_layers_keep_their_identity_while_text_is_typed():
    net = NetDocument(NET)
    ids = list(net.index)
    for typed in ('"con', '"conv2"', "", "{", '"conv" } layer { name: "x"', '"conv"'):
        net = net.with_text(NET.replace('"conv"  #', f"{typed}  #"))
        assert net.layers[0].id == ids[0]
        assert ids[1] in net.index


def test_a_broken_layer_is_not_made_to_swallow_what_follows():
    net = NetDocument('layer { name: "open"\nlayer { name: "between" }\ntop: "stray"\n')
    with pytest.raises(BlobwireError, match="syntax error"):
        net.remove_layers([net.layers[1].id])
    assert net.remove_layers([net.layers[0].id]).text == 'layer { name: "between" }\ntop: "stray"\n'


def test_a_layer_takes_its_own_comment_along_and_leaves_the_others():
    kept = '# Licence\n\n#layer {\n#  name: "old"\n#}\n'
    net = NetDocument(kept + '# About a\nlayer { name: "a" }\nlayer { name: "b" }')
    a, b = net.index
    assert net.remove_layers([a]).text == kept + 'layer { name: "b" }'
    assert net.reorder_layers([b, a]).text == kept + 'layer { name: "b" }\n# About a\nlayer { name: "a" }\n'


def test_an_input_header_stays_as_written_while_it_can():
    text = 'input: "data"\n' + "input_dim: 1\n" * 4 + 'layer { name: "a" bottom: "data" }\n'
    net = NetDocument(text)
    assert net.set_in_layer(HEADER_ID, "input_param.shape[0].dim[0]", 8).text == text.replace("1", "8", 1)
    assert net.set_in_layer(HEADER_ID, "top[0]", "x").text == text.replace("data", "x", 1)
    renamed = net.set_in_layer(HEADER_ID, "name", "in")
    assert "input_dim" not in renamed.text
    assert renamed.layer(HEADER_ID).input_param == net.layer(HEADER_ID).input_param
    assert [layer.name for layer in net.insert_layers(0, [LayerParameter(name="z")]).message.layer] == [
        "z",
        "input",
        "a",
    ]


def test_ceil_mode_is_honoured_and_kept():
    net = NetDocument("layer { pooling_param { ceil_mode: false } }")
    assert net.message.layer[0].pooling_param.round_mode == PoolingParameter.FLOOR
    assert first(net.text, "pooling_param.round_mode", "CEIL") == net.text.replace("false", "true")


def test_the_old_solver_type_stays_as_written():
    solver = SolverDocument("solver_type: ADAGRAD\n")
    assert solver.message.type == "AdaGrad"
    assert solver.set("type", "Adam").text == "solver_type: ADAM\n"


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (b"#" * (MAX_TEXT_BYTES + 1), "limit of 8 MB"),
        (b"layer {}\n" * (MAX_LAYERS + 1), "limit of 20,000 layers"),
        (b"layer {" + b"a: 1 " * MAX_BLOCK_WORDS, "limit of 100,000 words"),
        (b"layer {" + b"a {" * MAX_DEPTH, "nested more than 32 deep"),
        (NET.encode("utf-16"), "UTF-16"),
    ],
    ids=["size", "layers", "block", "depth", "utf-16"],
)
def test_a_file_past_a_limit_is_refused(content, said, tmp_path):
    (tmp_path / "net").write_bytes(content)
    try:
        messages = [found.message for found in NetDocument.read(tmp_path / "net").diagnostics]
    except BlobwireError as error:
        messages = [str(error)]
    assert any(said in message for message in messages)


def test_mistakes_without_end_are_cut_short():
    assert len(NetDocument("layer {" + "abc: 1\n" * 5000 + "}").diagnostics) == MAX_MISTAKES


def test_files_that_are_not_there_say_why(tmp_path):
    for path, said in ((tmp_path / "a", "no such file"), (tmp_path / "a/b", "does not exist"), (tmp_path, "a folder")):
        with pytest.raises(BlobwireError, match=said):
            read_solver(path)


def test_a_failed_save_leaves_the_old_file_and_no_litter(tmp_path):
    (tmp_path / "net").mkdir()
    with pytest.raises(BlobwireError, match="Cannot write"):
        NetDocument(NET).write(tmp_path / "net")
    assert [path.name for path in tmp_path.iterdir()] == ["net"]
