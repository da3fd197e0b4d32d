"""Caffe's protobuf message classes, such as `NetParameter` and `Datum`.

They live in a private pool, so another caffe.proto in the same process does not clash with ours.
"""

from pathlib import Path

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.protobuf.internal.enum_type_wrapper import EnumTypeWrapper

_files = descriptor_pb2.FileDescriptorSet.FromString(Path(__file__).with_name("caffe.desc").read_bytes())
DESCRIPTOR = descriptor_pool.DescriptorPool().AddSerializedFile(_files.file[0].SerializeToString())

Phase = EnumTypeWrapper(DESCRIPTOR.enum_types_by_name["Phase"])
globals().update(Phase.items())
globals().update(
    {name: message_factory.GetMessageClass(message) for name, message in DESCRIPTOR.message_types_by_name.items()}
)
