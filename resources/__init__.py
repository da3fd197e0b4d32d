"""Files that ship with the program: icons, templates and the MNIST starter sample."""

from pathlib import Path

FOLDER = Path(__file__).parent
