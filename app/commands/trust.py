"""Let nets run the Python layers and custom layers in a folder. Without one, list the folders that are trusted."""

from argparse import Namespace
from pathlib import Path

from ...engine.custom import consent
from ...proto.errors import BlobwireError
from ..flags import FlagParser


def add_flags(parser: FlagParser) -> None:
    parser.add_argument("folder", nargs="?", type=Path, help="a project's folder; those below it are trusted too")
    parser.add_switch("remove", "stop trusting it")


def run(options: Namespace) -> None:
    folder = options.folder
    if folder is None:
        print("\n".join(map(str, consent.trusted_folders())) or "No folder is trusted.")
    elif options.remove:
        consent.distrust(folder)
        if consent.is_trusted(folder):
            raise BlobwireError(f"{folder} is still trusted, through a folder above it. `blobwire trust` lists them.")
        print(f"{folder} is not trusted.")
    elif folder.is_dir():
        consent.trust(folder)
        print(f"Nets may now run the Python code in {folder.resolve()}.")
    else:
        raise BlobwireError(f"There is no folder {folder}.")
