"""What is added to the window's frame. Each is called with the window, in this order."""

from ..data.commands import DataCommands
from ..export.commands import ExportCommands
from ..finetuning.commands import FineTuneCommands
from ..results.commands import ResultsCommands
from ..runs.commands import RunCommands
from .help_commands import HelpCommands
from .last_run import LastRun
from .layer_files import LayerFiles
from .mnist_commands import MnistCommands
from .pad_classes import PadClasses
from .profile_command import ProfileCommand
from .recovery import Recovery

FEATURES = (
    ProfileCommand,
    MnistCommands,
    RunCommands,
    DataCommands,
    LayerFiles,
    LastRun,
    PadClasses,
    ResultsCommands,
    ExportCommands,
    FineTuneCommands,
    Recovery,
    HelpCommands,
)
