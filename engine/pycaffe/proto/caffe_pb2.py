"""Caffe's protobuf messages, under the name that scripts know."""

from ....proto.messages import *  # noqa: F403
