"""Show which layers a caffemodel has weights for, and write a project that trains on from it."""

from argparse import Namespace
from pathlib import Path

from ...engine.finetuning import table
from ...engine.finetuning.head import freeze, replace_head
from ...engine.finetuning.opening import Pretrained, create_project, open_pretrained
from ...proto.errors import BlobwireError
from ..flags import FlagParser, positive
from ._tables import print_table


def add_flags(parser: FlagParser) -> None:
    parser.add_argument("weights", type=Path, metavar="WEIGHTS", help="a caffemodel")
    parser.add_argument("folder", nargs="?", type=Path, metavar="FOLDER", help="the new project; without it, only look")
    parser.add_argument("--model", type=Path, help="its prototxt (by default one beside it, or else it is rebuilt)")
    parser.add_argument("--classes", type=positive, help="replace the head with one for this many classes")
    parser.add_argument("--freeze", metavar="LAYER", help="freeze the loaded layers up to and including this one")


def run(options: Namespace) -> None:
    pretrained = open_pretrained(options.weights, options.model)
    if options.classes:
        stored = [entry.name for entry in pretrained.entries]
        pretrained = pretrained._replace(net=replace_head(pretrained.net, options.classes, stored))
    if options.freeze:
        pretrained = _frozen(pretrained, options.freeze)
    matches = pretrained.matches()
    print_table([table.TITLES, *map(table.match_row, matches)])
    print(f"\n{table.summary(matches)}.", *pretrained.notes, sep="\n")
    if options.folder:
        create_project(pretrained, options.folder)
        print(f"Wrote the project {options.folder}.")


def _frozen(pretrained: Pretrained, last: str) -> Pretrained:
    net = pretrained.net
    if (end := next((n for n, each in enumerate(net.layers) if each.message.name == last), None)) is None:
        raise BlobwireError(f'The net has no layer "{last}" to freeze.')
    kept = {each.layer_id: each.parameters for each in pretrained.matches() if each.is_kept}
    return pretrained._replace(net=freeze(net, {x.id: kept[x.id] for x in net.layers[: end + 1] if x.id in kept}))
