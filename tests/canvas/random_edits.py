"""Seeded edits of every kind that the model offers."""

from blobwire.canvas.geometry import Direction
from blobwire.canvas.graph import Port, layer_class
from blobwire.canvas.grouping import grouped
from blobwire.engine.layers import layer_types
from blobwire.proto.messages import LayerParameter
from tests.proto.test_fuzz import damaged

BRANCHED = """\
# An input header, a chain, and two branches that meet.\r
input: "data"\r
input_shape { dim: [2, 4, 9, 9] }\r
layer { name: "a" type: "Convolution" bottom: "data" top: "a" convolution_param { num_output: 4 kernel_size: 1 } }\r
layer { name: "bn" type: "BatchNorm" bottom: "a" top: "a" }\r
layer { name: "relu" type: "ReLU" bottom: "a" top: "a" }  # in place\r
layer { name: "cut" type: "Slice" bottom: "data" top: "left" top: "right" }\r
layer { name: "join" type: "Concat" bottom: "right" bottom: "left" top: "join" }\r
layer { name: "sum" type: "Eltwise" bottom: "a" bottom: "join" top: "sum" }"""

_COMMON = ["Convolution", "Pooling", "ReLU", "InnerProduct", "Dropout", "Concat", "Eltwise", "BatchNorm"]


class Editing:
    def __init__(self, model, chance):
        self.model, self.chance = model, chance

    def layer(self):
        return self.chance.choice(list(self.model.graph.layers))

    def layers(self):
        return list({self.layer(): None for _ in range(self.chance.randint(1, 3))})

    def kind(self):
        return self.chance.choice(self.chance.choice([_COMMON, sorted(layer_types())]))

    def port(self, side):
        layer = self.layer()
        return Port(layer, self.chance.randint(0, len(getattr(self.model.net.layer(layer), side))) * 2 // 3)

    def link(self):
        return self.chance.choice(list(self.model.graph.links))

    def point(self):
        return self.chance.choice([None, (self.chance.randint(-600, 600), self.chance.randint(0, 900))])

    def step(self, with_text=True):
        edits = [self.add]
        if self.model.graph.links:
            edits += [self.append, self.append, self.insert, self.wire, self.wire, self.unwire, self.delete]
            edits += [self.set_field, self.set_field, self.set_field, self.set_phase, self.rename, self.paste, self.fix]
            edits += [self.arrange, self.type, self.type, self.set_solver_field] if with_text else []
        self.chance.choice(edits)()

    def add(self):
        self.model.add_layer(self.kind(), self.point())

    def append(self):
        self.model.append_layer(self.kind(), self.port("top"), self.point(), branch=self.chance.random() < 0.5)

    def insert(self):
        self.model.insert_layer(self.kind(), self.link(), self.point())

    def wire(self):
        self.model.wire(self.port("top"), self.port("bottom"))

    def unwire(self):
        self.model.unwire([self.link()])

    def delete(self):
        self.model.delete(self.layers(), rejoin=self.chance.random() < 0.7)

    def set_field(self):
        layer = self.layer()
        kind = layer_class(self.model.net.layer(layer))
        known = [block for block in (kind.blocks if kind else ()) if block in LayerParameter.DESCRIPTOR.fields_by_name]
        if not known:
            return
        block = self.chance.choice(known)
        field = self.chance.choice(LayerParameter.DESCRIPTOR.fields_by_name[block].message_type.fields[:])
        if field.enum_type:
            values = list(field.enum_type.values_by_name)
        else:
            values = {field.TYPE_BOOL: [True, False], field.TYPE_FLOAT: [0.5, 0, 2.0, -1]}.get(field.type)
        if not (field.message_type or field.type == field.TYPE_STRING):
            self.model.set_field(layer, (block, field.name), self.chance.choice(values or [None, -1, 0, 1, 1, 2, 2, 3]))

    def set_phase(self):
        self.model.set_field(self.layer(), "include", self.chance.choice([None, {"phase": "TRAIN"}, {"phase": "TEST"}]))

    def set_solver_field(self):
        self.model.set_solver_field(
            self.chance.choice(["max_iter", "test_iter", "stepsize"]), self.chance.randint(1, 9)
        )

    def rename(self):
        name = self.chance.choice(["a", "data", "x y", 'é"\\', "层#1", "//"])
        if self.chance.random() < 0.5:
            self.model.rename_layer(self.layer(), name)
        else:
            self.model.rename_blob(self.model.graph.top_name(self.link().top), name)

    def paste(self):
        self.model.paste(self.model.copy(self.layers()), self.point())

    def fix(self):
        if fixable := [problem for problem in self.model.problems if problem.fix]:
            self.model.apply_fix(self.chance.choice(fixable))

    def arrange(self):
        model = self.model
        groups = grouped(model.graph, model.arrangement.groups, self.layers())
        folded = [type(group)(group.name, group.layers, self.chance.random() < 0.5) for group in groups]
        self.chance.choice(
            [
                lambda: model.arrange(self.chance.choice(list(Direction))),
                lambda: model.move({self.layer(): self.point() or (0, 0)}),
                lambda: model.set_groups("Group", folded),
            ]
        )()

    def type(self):
        self.model.set_net_text(damaged(self.model.net.text, self.chance), merge=False)
