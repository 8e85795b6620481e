"""`sdn-exact regions`"""

import argparse
import sys

from sdn_exact.atlas.building import regions
from sdn_exact.cli.network_options import add_network, read_domain, read_network
from sdn_exact.cli.options import ANSWERED, UNDECIDED, show, work_settings
from sdn_exact.cli.search_options import add_search, search_settings


def configure(parser: argparse.ArgumentParser) -> None:
    add_network(parser)
    parser.add_argument("--edges", action="store_true", help="also find every pair of regions with a common boundary")
    parser.add_argument("--no-classes", action="store_true", help="count activation patterns, not split by class")
    add_search(parser)


def run(args: argparse.Namespace) -> int:
    network, edges = read_network(args), args.edges or bool(args.graphml)
    atlas = regions(
        network, read_domain(args, network), classes=not args.no_classes, edges=edges, **search_settings(args)
    )
    show(atlas, args)
    if atlas.notes:
        if args.proof or args.graphml:
            print("No proof or graph was written, since the search did not finish.", file=sys.stderr)
        return UNDECIDED
    if args.graphml:
        atlas.write_graphml(args.graphml)
    if args.proof:
        atlas.proof("edges" if args.edges else "regions", **work_settings(args) | {"timeout": None}).save(args.proof)
    return ANSWERED
