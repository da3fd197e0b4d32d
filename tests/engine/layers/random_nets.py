"""Seeded random nets: small graphs of varied layers, and single layers with any settings at all."""

import math
import random

import numpy as np

from blobwire.engine.layers import layer_types
from blobwire.engine.problems import Severity
from blobwire.proto.messages import LayerParameter
from tests.engine.layers.cases import BEYOND_CAFFE, CASES
from tests.engine.layers.nets import FILLERS, UNIFORM, analysed, inputs, layer, parse_net

_SHARE_MEMORY = ("Flatten", "Reshape")  # in Caffe, writing to their tops shows in their bottoms
_NEW_SHAPES = ([0, -1, 2, 1], [0, 0, -1], [0, 0, -1, 2], [0, 0, 0, 0], [-1, 1, 0, 0], [0, 2, -1, 0], [0, 0, 1, -1])


def _window(choose):
    return f"kernel_size: {choose([1, 2, 3])} stride: {choose([1, 1, 2])} pad: {choose([0, 1])}"


def _filters(choose):
    groups, bias = choose([1, 1, 2]), choose(["true", "true", "false"])
    return f"num_output: {choose([2, 4, 6, 18])} {_window(choose)} group: {groups} bias_term: {bias} {FILLERS}"


def _menu(choose):
    """Type, number of bottoms and settings. Common layers are listed twice."""
    return [
        *[("Convolution", 1, _filters(choose)), ("ReLU", 1, ""), ("Eltwise", 2, "")] * 3,
        ("Convolution", 1, f"num_output: 4 kernel_size: 3 pad: 1 {FILLERS}"),
        ("Deconvolution", 1, _filters(choose)),
        *[("Pooling", 1, f"pool: {choose(['MAX', 'AVE'])} {_window(choose)}")] * 2,
        ("InnerProduct", 1, f"num_output: {choose([3, 4, 17])} axis: {choose([1, 1, -1])} {FILLERS}"),
        ("ReLU", 1, "negative_slope: 0.2"),
        ("PReLU", 1, ""),
        (choose(["Sigmoid", "TanH", "ELU", "BNLL", "AbsVal", "Softmax", "Flatten"]), 1, ""),
        ("Power", 1, f"power: {choose([1, 2])} scale: 0.5 shift: 0.25"),
        ("Dropout", 1, "dropout_ratio: 0.25"),
        *[("BatchNorm", 1, "eps: 0.1"), ("Scale", 1, f"bias_term: true filler {UNIFORM} bias_filler {UNIFORM}")] * 2,
        ("Scale", 2, "axis: 0"),
        ("Bias", 1, f"filler {UNIFORM}"),
        ("LRN", 1, f"local_size: 3 norm_region: {choose(['ACROSS_CHANNELS', 'WITHIN_CHANNEL'])}"),
        ("Eltwise", 2, choose(["operation: PROD", "coeff: [1, -2]"])),
        *[("Concat", 2, f"axis: {choose([0, 1, 1, -1])}")] * 2,
        ("Slice", 1, f"axis: {choose([0, 1, -1])} slice_point: 1"),
        ("Crop", 2, ""),
        *[("Reshape", 1, f"shape {{ dim: {choose(_NEW_SHAPES)} }}")] * 2,
        ("Tile", 1, f"tiles: 2 axis: {choose([1, 2])}"),
        ("Reduction", 1, f"axis: {choose([1, 2])} operation: MEAN"),
    ]


def _random_layer(chance, number, blobs):
    kind, count, settings = chance.choice(_menu(chance.choice))
    bottoms = [chance.choice(blobs[-2:]), chance.choice(blobs)][:count]
    in_place = chance.random() < 0.5 and not bottoms[0].startswith(_SHARE_MEMORY)
    name = f"{kind}{number}"
    tops = f"{name} {name}b" if kind == "Slice" else bottoms[0] if in_place else name
    text = f"{layer_types()[kind].blocks[0]} {{ {settings} }}" if settings else ""
    text += chance.choice(["", "", "", "", " param { lr_mult: 0 }"])
    return layer(kind, " ".join(bottoms), tops, text, name)


def random_graph(seed, layers=10):
    """The text of a net in which we find no error and nothing that Caffe lacks, with a loss on most loose ends."""
    chance = random.Random(seed)
    shape = (chance.choice([2, 3, 5]), chance.choice([1, 2, 4]), chance.randint(4, 9), chance.randint(4, 9))
    text, analysis = inputs(data=shape), None
    blobs = ["data"]
    while analysis is None or len(analysis.layers) <= layers:
        longer = text + _random_layer(chance, text.count("layer {"), blobs)
        tried = analysed("force_backward: true " + longer)
        is_sound = all(problem.severity is Severity.WARNING for problem in tried.problems)
        if is_sound and all(0 < math.prod(shape) < 5000 for shape in tried.blobs.values()):
            text, analysis, blobs = longer, tried, list(tried.blobs)
    for name, top in analysis.latest.items():
        if top not in analysis.readers and (chance.random() < 0.9 or name.startswith(_SHARE_MEMORY)):
            settings = f"loss_weight: {chance.choice([1, 0.3])} reduction_param {{ operation: SUMSQ }}"
            text += layer("Reduction", name, f"{name}_loss", settings)
    return "force_backward: true " * (chance.random() < 0.3) + text


_WHOLE_NUMBERS = [0, 1, 1, 1, 2, 2, 2, 3, 3, 4, 7, 2**31 - 1]
_FRACTIONS = [0, 1, -1, 0.5, 2, 0.25, -0.5, 3]
SHAPES = [(), (1,), (3,), (3, 1), (3, 4), (1, 3), (3, 4, 2), (1, 3, 4), (3, 4, 2, 2), (3, 4, 5, 7), (3, 1, 1, 1)]
SHAPES += [(3, 4, 5, 7), (3, 2, 3, 4, 3), (0, 4), (0, 4, 5, 7), (3, 0), (3, 4, 0, 2)]
_USUALLY_NEEDED = ("num_output", "kernel_size", "input_dim", "tiles", "pyramid_height", "shape", "dim")


def _fill(chance, message):
    for field in message.DESCRIPTOR.fields:
        share = 0.9 if field.name in _USUALLY_NEEDED else min(0.4, 1.5 / len(message.DESCRIPTOR.fields))
        if field.name.endswith("filler"):
            getattr(message, field.name).MergeFrom(type(getattr(message, field.name))(type="uniform", min=-1))
        elif chance.random() > share or field.type == field.TYPE_STRING:
            continue
        elif field.message_type:
            _fill(chance, getattr(message, field.name))
        elif field.is_repeated:
            getattr(message, field.name).extend(_value(chance, field) for _ in range(chance.choice([1, 1, 1, 2, 3])))
        else:
            setattr(message, field.name, _value(chance, field))


def _value(chance, field):
    if field.enum_type:
        return chance.choice(field.enum_type.values).number
    if field.type == field.TYPE_BOOL:
        return chance.random() < 0.5
    if field.type == field.TYPE_FLOAT:
        return chance.choice(_FRACTIONS)
    return chance.choice(_WHOLE_NUMBERS + ([2**32 - 1] if field.type == field.TYPE_UINT32 else [-1, -1, -2, -5]))


def _port_count(chance, ports):
    return chance.randint(ports.least, len(ports.names) + ports.more)


def arbitrary_layer(kind, seed):
    """The text of a net of one layer, right or wrong, and inputs for it that can also serve as labels."""
    chance, declared = random.Random(f"{kind} {seed}"), layer_types()[kind]
    spec, first = LayerParameter(), chance.choice(SHAPES)
    for block in declared.blocks:
        _fill(chance, getattr(spec, block))
    related = [first, first, first[:1], first[:2], first[1:2], (*first[:1], 1, *first[2:]), chance.choice(SHAPES)]
    shapes = [first, *(chance.choice(related) for _ in range(4))][: _port_count(chance, declared.bottoms)]
    feed = {f"x{n}": shape for n, shape in enumerate(shapes)}
    tops = " ".join(f"y{n}" for n in range(_port_count(chance, declared.tops)))
    values = np.random.default_rng(seed)
    text = inputs(**feed) + layer(kind, " ".join(feed), tops, str(spec).replace("\n", " "), "it")
    return text, {name: values.uniform(0.1, 0.9, shape) for name, shape in feed.items()}


def altered_layer(kind, seed):
    """As `arbitrary_layer`, but a sound use with one setting changed, which gets further into a demanding layer."""
    chance = random.Random(f"{kind} {seed}")
    case = chance.choice([each for each in CASES + BEYOND_CAFFE if each.kind == kind])
    net, other = parse_net(case.text), LayerParameter()
    for block in layer_types()[kind].blocks:
        _fill(chance, getattr(other, block))
        if given := getattr(other, block).ListFields():
            field, value = chance.choice(given)
            settings = getattr(net.layer[-1], block)
            settings.ClearField(field.name)
            settings.MergeFrom(type(settings)(**{field.name: value}))
    return str(net), case.feed
