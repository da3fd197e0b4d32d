"""Caffe's layer that runs a Python class."""

from pathlib import Path

from ...proto.errors import BlobwireError
from ...proto.messages import LayerParameter
from ..custom.importing import import_user_module
from ..custom.running import CodeLayer
from ..custom.user_classes import UserLayer
from ..layer import Ports
from ..problems import LayerError
from . import register


@register
class Python(CodeLayer):
    """Runs a subclass of caffe.Layer, named by `module` and `layer`. It is a loss only if it has a loss_weight.

    Its shapes are known only once the net runs, since opening or checking a net never runs its code.
    """

    type_name = "Python"
    bottoms = Ports(("input",), optional=1, more=True)
    tops = Ports(("output",), optional=1, more=True)
    blocks = ("python_param",)
    short_name = "python"
    starter = 'python_param { module: "my_layers" layer: "MyLayer" }'

    def __init__(self, spec: LayerParameter, phase: int) -> None:
        super().__init__(spec, phase)
        self.knows_shapes, self.reshapes_by_value = False, bool(spec.bottom)
        for name in ("module", "layer"):
            if not getattr(spec.python_param, name):
                raise LayerError(f"It needs the name of a Python {name.replace('layer', 'class')}.", self.field(name))

    def summary(self) -> str:
        return f"{self.spec.python_param.module}.{self.spec.python_param.layer}"

    def create(self, folder: Path | None) -> UserLayer:
        from ..pycaffe.alias import install  # which imports the whole engine

        install()
        settings = self.spec.python_param
        user_class = getattr(import_user_module(settings.module, folder), settings.layer, None)
        if not (isinstance(user_class, type) and issubclass(user_class, UserLayer)):
            raise BlobwireError(f'The module "{settings.module}" has no subclass of caffe.Layer "{settings.layer}".')
        return self.make(user_class, param_str=settings.param_str, param_str_=settings.param_str)
