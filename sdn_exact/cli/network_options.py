"""The options that name a network and its domain."""

import argparse

from sdn_exact.errors import DomainError
from sdn_exact.formats.load import load
from sdn_exact.model.box import Box
from sdn_exact.model.network import Network


def add_network(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("network", metavar="NET", help="the network file")
    group = parser.add_argument_group("domain and classes")
    group.add_argument("--lower", help="one number, or one for each input with commas between")
    group.add_argument("--upper", help="likewise")
    group.add_argument("--argmin", action="store_true", help="the smallest output wins")
    group.add_argument("--class-names", metavar="A,B,...", help="names for the classes")


def read_network(args: argparse.Namespace) -> Network:
    network = load(args.network)
    names = args.class_names.split(",") if args.class_names else network.class_names
    return network.replace(argmin=args.argmin or network.argmin, class_names=names)


def read_domain(args: argparse.Namespace, network: Network) -> Box | None:
    """Return the domain that the options give, or None if they give none. `network.box(...)` completes it."""
    if args.lower is None and args.upper is None:
        return None
    if args.lower is None or args.upper is None:
        raise DomainError("Only one side of the domain is given. Give both --lower and --upper.")
    return network.box(Box(args.lower.split(","), args.upper.split(",")))
