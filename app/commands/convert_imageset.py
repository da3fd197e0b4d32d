"""Turn a list of image files and their labels into a database."""

from argparse import Namespace
from pathlib import Path

from ...engine.data.imageset import Conversion, convert_images
from ...engine.data.lists import read_image_list
from ...proto.errors import BlobwireError
from ..flags import FlagParser, add_backend
from ..terminal import progress_bar


def add_flags(parser: FlagParser) -> None:
    parser.add_argument("root", help="the folder that the listed names start from")
    parser.add_argument("list", type=Path, help="a text file with a file name and a label on each line")
    parser.add_argument("database", type=Path, help="the folder to create")
    parser.add_switch("gray", "store one channel, not three")
    parser.add_switch("shuffle", "store the images in a random order")
    parser.add_argument("--resize_width", type=int, default=0, help="resize each image to this width")
    parser.add_argument("--resize_height", type=int, default=0, help="and this height")
    parser.add_switch("check_size", "refuse images of different sizes")
    parser.add_switch("encoded", "store image files, not raw pixels")
    parser.add_argument("--encode_type", default="", help="store files of this format, such as png or jpg")
    add_backend(parser)


def run(options: Namespace) -> None:
    size = options.resize_height, options.resize_width
    if min(size) < 0 or any(size) != all(size):
        raise BlobwireError("To resize, give both --resize_width and --resize_height, each above 0.")
    conversion = Conversion(
        "grey" if options.gray else "colour",
        size if all(size) else None,
        options.encoded or bool(options.encode_type),
        options.encode_type,
    )
    with progress_bar("images") as progress:
        convert_images(
            read_image_list(options.list, options.root), options.database, conversion, options.backend,
            shuffle=options.shuffle, check_size=options.check_size, progress=progress,
        )  # fmt: skip
