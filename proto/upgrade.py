"""Bring nets and solvers in Caffe's older formats up to date. Text and weights go through the same steps."""

from itertools import zip_longest
from typing import Any

from google.protobuf.message import Message

from .errors import BlobwireError
from .messages import LayerParameter, NetParameter, SolverParameter, V1LayerParameter

SOLVER_TYPES = {name.upper(): name for name in ("SGD", "Nesterov", "AdaGrad", "RMSProp", "AdaDelta", "Adam")}
TRANSFORM_FIELDS = ("scale", "mean_file", "crop_size", "mirror")
V1_DATA_PARAMS = {"Data": "data_param", "ImageData": "image_data_param", "WindowData": "window_data_param"}
V1_PARAM_FIELDS = {
    "param": "name",
    "blob_share_mode": "share_mode",
    "blobs_lr": "lr_mult",
    "weight_decay": "decay_mult",
}

# V1 types are today's names in capitals with underscores, apart from these.
_V1_TYPES = {
    "NONE": "",
    "ABSVAL": "AbsVal",
    "ARGMAX": "ArgMax",
    "BNLL": "BNLL",
    "HDF5_DATA": "HDF5Data",
    "HDF5_OUTPUT": "HDF5Output",
    "IM2COL": "Im2col",
    "LRN": "LRN",
    "MVN": "MVN",
    "RELU": "ReLU",
    "SOFTMAX_LOSS": "SoftmaxWithLoss",
    "TANH": "TanH",
}
# V0 types are V1's in lower case, apart from these.
_V0_TYPES = {"conv": "CONVOLUTION", "images": "IMAGE_DATA", "innerproduct": "INNER_PRODUCT", "pool": "POOLING"}
_V0_RENAMED = {
    "biasterm": "bias_term",
    "kernelsize": "kernel_size",
    "meanfile": "mean_file",
    "batchsize": "batch_size",
    "cropsize": "crop_size",
    "shuffle_images": "shuffle",
}


def upgrade_net(net: NetParameter) -> NetParameter:
    """The net in today's format. The argument is left alone, and is itself returned if nothing needs changing."""
    if not (net.layers or net.input or any(_has_statistics_params(layer) for layer in net.layer)):
        return net
    if net.layers and net.layer:
        raise BlobwireError('The net mixes "layer" blocks with old "layers" blocks. Use "layer" throughout.')
    upgraded = NetParameter()
    for field, value in net.ListFields():
        if field.name not in ("layer", "layers", "input", "input_dim", "input_shape"):
            _assign(upgraded, field.name, value)
    if inputs := input_layer(net):
        upgraded.layer.append(inputs)
    upgraded.layer.extend(net.layer or upgrade_layers(list(net.layers)))
    for layer in filter(_has_statistics_params, upgraded.layer):
        _freeze(layer)
    return upgraded


def with_frozen_statistics(layer: LayerParameter) -> LayerParameter:
    """What `upgrade_net` makes of a layer that has today's format. Most layers are themselves returned."""
    if not _has_statistics_params(layer):
        return layer
    frozen = LayerParameter()
    frozen.CopyFrom(layer)
    _freeze(frozen)
    return frozen


def upgrade_solver(solver: SolverParameter) -> SolverParameter:
    """A copy of the solver with `type` for `solver_type`, and with the nets that it holds upgraded."""
    upgraded = SolverParameter()
    upgraded.CopyFrom(solver)
    if solver.HasField("solver_type"):
        if solver.HasField("type"):
            raise BlobwireError('The solver sets both "type" and the old "solver_type". Remove "solver_type".')
        upgraded.type = SOLVER_TYPES[SolverParameter.SolverType.Name(solver.solver_type)]
        upgraded.ClearField("solver_type")
    single = [getattr(upgraded, name) for name in ("net_param", "train_net_param") if upgraded.HasField(name)]
    for net in [*single, *upgraded.test_net_param]:
        net.CopyFrom(upgrade_net(net))
    return upgraded


def input_layer(net: NetParameter) -> LayerParameter | None:
    """The Input layer that a net's `input:` header stands for. Like Caffe, it drops inputs that have no sizes."""
    if not (net.input and (net.input_shape or net.input_dim)):
        return None
    if net.input_shape and net.input_dim:
        raise BlobwireError('The net gives both "input_shape" and "input_dim". Keep one of them.')
    if net.input_dim and len(net.input_dim) != 4 * len(net.input):
        raise BlobwireError(
            f'Each "input" needs four "input_dim" lines, so {4 * len(net.input)} in all, '
            f"but the net has {len(net.input_dim)}."
        )
    if net.input_shape and len(net.input_shape) != len(net.input):
        raise BlobwireError(f'The net has {len(net.input)} "input" names but {len(net.input_shape)} "input_shape".')
    layer = LayerParameter(name="input", type="Input", top=net.input)
    layer.input_param.shape.extend(net.input_shape)
    for start in range(0, len(net.input_dim), 4):
        layer.input_param.shape.add(dim=net.input_dim[start : start + 4])
    return layer


def is_padding(layer: V1LayerParameter) -> bool:
    """Whether this is a V0 padding layer, which upgrading folds into the layer after it."""
    return layer.layer.type == "padding"


def upgrade_layers(old_layers: list[V1LayerParameter]) -> list[LayerParameter]:
    """Today's layers for V0 or V1 ones: one for each, apart from padding layers."""
    layers = []
    padded: dict[str, V1LayerParameter] = {}
    for old in old_layers:
        if is_padding(old):
            padded.update(dict.fromkeys(old.top, old))
            continue
        layer = _from_v1(_from_v0(old) if old.HasField("layer") else old)
        for index, bottom in enumerate(layer.bottom):
            if bottom in padded:
                _fold_padding(padded[bottom], layer, index)
        for top in layer.top:
            padded.pop(top, None)
        layers.append(layer)
    return layers


def _fold_padding(padding: V1LayerParameter, layer: LayerParameter, index: int) -> None:
    if layer.type not in ("Convolution", "Pooling") or len(padding.bottom) != 1:
        raise BlobwireError(f"The padding layer {padding.layer.name} must have one bottom and feed a conv or a pool.")
    layer.bottom[index] = padding.bottom[0]
    _assign(getattr(layer, f"{layer.type.lower()}_param"), "pad", padding.layer.pad)


def _from_v0(old: V1LayerParameter) -> V1LayerParameter:
    kind = _V0_TYPES.get(old.layer.type, old.layer.type.upper())
    if kind not in V1LayerParameter.LayerType.keys():  # noqa: SIM118 (not a dict)
        raise BlobwireError(f'Layer {old.layer.name} has the unknown old type "{old.layer.type}".')
    layer = V1LayerParameter(bottom=old.bottom, top=old.top, type=kind)
    own = getattr(layer, f"{kind.lower()}_param", None)
    for field, value in old.layer.ListFields():
        name = _V0_RENAMED.get(field.name, field.name.removeprefix("det_"))
        if name in TRANSFORM_FIELDS:
            _assign(layer.transform_param, name, value)
        elif own is not None and name in own.DESCRIPTOR.fields_by_name:
            _assign(own, name, value)
        elif name in ("name", "blobs", "blobs_lr", "weight_decay", "hdf5_output_param"):
            _assign(layer, name, value)
    return layer


def _from_v1(old: V1LayerParameter) -> LayerParameter:
    kind = V1LayerParameter.LayerType.Name(old.type)
    layer = LayerParameter()
    for field, value in old.ListFields():
        if field.name == "type":
            layer.type = _V1_TYPES.get(kind, kind.title().replace("_", ""))
        elif field.name not in V1_PARAM_FIELDS:
            _assign(layer, field.name, value)
    for values in zip_longest(*(getattr(old, name) for name in V1_PARAM_FIELDS)):
        layer.param.add(**dict(zip(V1_PARAM_FIELDS.values(), values, strict=True)))
    if layer.type in V1_DATA_PARAMS:
        data = getattr(layer, V1_DATA_PARAMS[layer.type])
        for name in filter(data.HasField, TRANSFORM_FIELDS):
            setattr(layer.transform_param, name, getattr(data, name))
            data.ClearField(name)
    return layer


def _has_statistics_params(layer: LayerParameter) -> bool:
    # Old nets froze BatchNorm's three statistics blobs by hand.
    return layer.type == "BatchNorm" and len(layer.param) == 3


def _freeze(layer: LayerParameter) -> None:
    for spec in layer.param:
        spec.lr_mult = spec.decay_mult = 0


def _assign(message: Message, name: str, value: Any) -> None:
    field = message.DESCRIPTOR.fields_by_name[name]
    if field.is_repeated:
        message.ClearField(name)
        getattr(message, name).extend([value] if isinstance(value, int) else value)
    elif field.message_type:
        getattr(message, name).CopyFrom(value)
    else:
        setattr(message, name, value)
