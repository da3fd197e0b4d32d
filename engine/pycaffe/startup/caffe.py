"""What `import caffe` finds. It puts Blobwire's pycaffe in its own place."""

import importlib
import importlib.util
import sys
import types
from pathlib import Path

if "blobwire" not in sys.modules and importlib.util.find_spec("blobwire") is None:  # a checkout that is not installed
    package = sys.modules["blobwire"] = types.ModuleType("blobwire")
    package.__path__ = [str(Path(__file__).parents[3])]

importlib.import_module("blobwire.engine.pycaffe.alias").take_over()
