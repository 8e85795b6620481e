"""`sdn-exact train`"""

import argparse
import os
from dataclasses import fields
from pathlib import Path

from sdn_exact.cli.invocation import Invocation
from sdn_exact.cli.network_options import add_layout, layout_settings
from sdn_exact.cli.next_step import next_step
from sdn_exact.cli.options import ANSWERED, UNDECIDED, add_json
from sdn_exact.errors import FileError, OptionError
from sdn_exact.formats.native import save
from sdn_exact.model.domain import Domain
from sdn_exact.runtime.files import readable, writable
from sdn_exact.training.settings import LOSSES, Settings
from sdn_exact.training.synthetic import SHAPES
from sdn_exact.training.train import HIDDEN, train


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "data", metavar="DATA", help=f"a table, an .npz file, a folder of IDX files, or {'|'.join(SHAPES)}"
    )
    parser.add_argument("-o", "--output", metavar="FILE", help="the .safetensors file to write (default: DATA's name)")
    add = parser.add_argument_group("data").add_argument
    add("--label", metavar="COLUMN", help="the column of labels (default: label, class or target, or else the last)")
    add("--columns", metavar="A,B,...", help="the columns that are the inputs (default: the others)")
    add("--pool", type=int, metavar="N", help="shrink images to N × N pixels")
    add("--samples", type=int, metavar="N", help="generate, or keep, this many samples")
    add("--noise", type=float, default=0.0, metavar="P", help="the chance that a label is changed to another class")
    add("--lower", help="with --upper, the domain to store (default: the data's range)")
    add("--upper")
    add("--domain", metavar="FILE", help="or the domain from a file")
    add("--integer", default=(), metavar="A,B,...", help="the inputs that take whole values only")
    add("--no-marks", action="store_true", help="store no integer and one_hot marks")
    add_layout(parser)
    add = parser.add_argument_group("network").add_argument
    add("--hidden", type=widths, metavar="N,N,...", help=f"neurons a layer (default: {','.join(map(str, HIDDEN))})")
    add("--activations", metavar="KIND,...", help="relu or door:K:ALPHA; one, or one a layer (default: door:2:2)")
    add("--start", metavar="NET", help="go on from this network's weights")
    _add_settings(parser)
    parser.add_argument("--quiet", action="store_true", help="show no progress")
    add_json(parser)


def _add_settings(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("optimisation").add_argument
    add("--epochs", type=int, metavar="N", help="passes over the data (default: about 3,000 steps)")
    for name, kind, meaning in (
        ("batch_size", int, "samples a step"),
        ("learning_rate", float, "Adam's first rate"),
        ("weight_decay", float, "decoupled weight decay"),
        ("penalty", float, "the weight of the door penalty"),
        ("door_reach", float, "how far samples move a switch of doors; 0 is the ordinary gradient"),
        ("jitter", float, "noise on the inputs, in standard deviations"),
        ("validation", float, "the share of the data to hold out"),
        ("seed", int, "the seed of every random choice"),
    ):
        option, default = f"--{name.replace('_', '-')}", getattr(Settings, name)
        add(option, type=kind, default=default, metavar="N" if kind is int else "X", help=f"{meaning} ({default})")
    add("--loss", choices=LOSSES, default=Settings.loss)


def run(args: argparse.Namespace, invocation: Invocation) -> int:
    for path in (args.start, args.domain, args.data):  # Claim them now, so that a clash is refused before the work.
        if path and os.path.isfile(path):
            readable(path)
    output = _output(args)
    names = ["label", "columns", "pool", "samples", "noise", "hidden", "activations", "start", "integer"]
    options = {name: getattr(args, name) for name in names + [field.name for field in fields(Settings)]}
    options |= {"marks": not args.no_marks, **layout_settings(args)}
    result = train(args.data, domain=_domain(args), progress=not args.quiet, **options)
    save(result.network, output)
    invocation.show(result)
    if not args.json:
        invocation.print(f"Wrote {output}.")
        if not result.interrupted:
            invocation.print(next_step(result.network, output))
    return UNDECIDED if result.interrupted else ANSWERED


def widths(text: str) -> list[int]:
    return [int(width) for width in text.strip("()[] ").split(",")]


def _output(args: argparse.Namespace) -> Path:
    """Refuse now whatever would lose the run, or an earlier one, at the end."""
    output = Path(args.output or f"{Path(args.data).resolve().name.partition('.')[0] or 'network'}.safetensors")
    if output.suffix.lower() != ".safetensors":
        raise FileError(f"The network is written as a native file. Name it {output.stem or 'net'}.safetensors.")
    if args.output is None and output.exists():
        raise FileError(f"{output} exists. Choose a name with -o; to replace it, give -o {output}.")
    return writable(output)


def _domain(args: argparse.Namespace) -> Domain | str | None:
    if (args.lower is None) != (args.upper is None) or (args.domain and args.lower):
        raise OptionError("Give the domain as both --lower and --upper, or as --domain, or not at all.")
    if args.domain:
        return args.domain
    return None if args.lower is None else Domain(args.lower.split(","), args.upper.split(","))
