"""Caffe's file formats: the schema, lossless prototxt, legacy upgrades and binary files."""
