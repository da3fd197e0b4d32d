"""Classifies pictures in Caffe with the model in this folder: python classify.py PICTURE...

Prints a line for each: the file, the class's number, its name and its score, with tabs between them.
It needs pycaffe, OpenCV and Pillow, in Python 2.7 or 3.
"""

import io
import json
import os
import sys

import caffe
import cv2
import numpy as np
from PIL import Image, ImageOps, JpegImagePlugin


def beside(name):
    return os.path.join(os.path.dirname(os.path.abspath(__file__)), name)


def read_picture(path, steps):
    """Height x width x channels bytes, with blue first."""
    data, is_grey = np.fromfile(path, np.uint8), steps["channels"] == "grey"
    picture = cv2.imdecode(data, cv2.IMREAD_UNCHANGED)
    if picture is None:
        sys.exit("Cannot read the picture " + path)
    if not is_grey and data[:2].tobytes() == b"\xff\xd8" and has_half_size_colour(Image.open(path)):
        return read_jpeg(path)
    if steps["transparency"] == "white" and picture.shape[2:] == (4,):
        shares = picture / float(np.iinfo(picture.dtype).max)
        picture = np.rint(255 * (shares[..., :3] * shares[..., 3:] + 1 - shares[..., 3:])).astype(np.uint8)
        return cv2.cvtColor(picture, cv2.COLOR_BGR2GRAY) if is_grey else picture
    return cv2.imdecode(data, cv2.IMREAD_GRAYSCALE if is_grey else cv2.IMREAD_COLOR)


def has_half_size_colour(jpeg):
    return jpeg.mode == "RGB" and min(jpeg.size) >= 8 and JpegImagePlugin.get_sampling(jpeg) == 2


def read_jpeg(path):
    """As libjpeg-turbo read it for training. libjpeg 9 enlarges the colour otherwise, which changes 1 answer in 100."""
    full, half = Image.open(path), Image.open(path)
    full.draft("L", None)
    half.draft("YCbCr", (half.width // 2, half.height // 2))
    colour = doubled(doubled(np.asarray(half)[..., 1:].astype(np.int32)).swapaxes(0, 1)).swapaxes(0, 1)
    colour = (colour + np.tile([[8], [7]], (half.width, 1)) >> 4)[: full.height, : full.width] - 128
    offsets = colour.dot([[116130, -22554, 0], [0, -46802, 91881]]) + 32768 >> 16
    picture = Image.fromarray((np.asarray(full)[..., None] + offsets).clip(0, 255).astype(np.uint8))
    picture.info = full.info
    return np.asarray(ImageOps.exif_transpose(picture))


def doubled(rows):
    """Twice as many rows, each 3 parts of the nearest old one and 1 part of the next."""
    padded = np.concatenate([rows[:1], rows, rows[-1:]])
    return np.stack([3 * rows + padded[:-2], 3 * rows + padded[2:]], 1).reshape(-1, *rows.shape[1:])


def prepare(picture, steps, mean):
    (height, width), (top, left, rows, columns) = steps["resize"], steps["crop"]
    planes = cv2.resize(picture, (width, height)).reshape(height, width, -1).transpose(2, 0, 1)
    return ((planes - mean) * steps["scale"])[:, top : top + rows, left : left + columns]


def main(paths):
    with io.open(beside("preprocessing.json"), encoding="utf-8") as file:
        steps = json.load(file)
    with io.open(beside("labels.txt"), encoding="utf-8") as file:
        names = file.read().splitlines()
    with io.open(beside(steps["mean_file"]), "rb") as file:
        mean = caffe.io.blobproto_to_array(caffe.proto.caffe_pb2.BlobProto.FromString(file.read()))[0]
    net = caffe.Net(beside("deploy.prototxt"), caffe.TEST, weights=beside("weights.caffemodel"))
    for path in paths:
        net.blobs[steps["input"]].data[...] = prepare(read_picture(path, steps), steps, mean)
        scores = net.forward()[steps["output"]][0].ravel()
        best = int(scores.argmax())
        print("%s\t%d\t%s\t%.6f" % (path, best, names[best], scores[best]))


if __name__ == "__main__":
    main(sys.argv[1:])
