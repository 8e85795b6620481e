"""The second network of a comparison, which `compare` and `check` read alike."""

import argparse
from contextlib import suppress

from sdn_exact.cli.network_options import read_network
from sdn_exact.errors import OptionError
from sdn_exact.model.network import Network


def add_other_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("second network", "--argmin and --class-names apply to both.").add_argument
    add("--other-activations", metavar="KIND,...", help="if it is a state dict (default: those of the first)")


def read_other(args: argparse.Namespace) -> Network:
    def read(activations: str | None) -> Network:
        return read_network(argparse.Namespace(**vars(args) | {"network": args.other, "activations": activations}))

    if args.other_activations is None and args.activations is not None:
        with suppress(OptionError):  # Only a state dict takes activations.
            return read(args.activations)
    return read(args.other_activations)
