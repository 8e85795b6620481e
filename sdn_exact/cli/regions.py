"""`sdn-exact regions`"""

import argparse

from sdn_exact.atlas.building import regions
from sdn_exact.cli.network_options import add_network, read_domain, read_network
from sdn_exact.cli.options import ANSWERED, UNDECIDED, overtime, show, work_settings, write_in_time
from sdn_exact.cli.search_options import add_search, search_settings
from sdn_solvers.messages import say


def configure(parser: argparse.ArgumentParser) -> None:
    add_network(parser)
    parser.add_argument("--edges", action="store_true", help="also find every pair of regions with a common boundary")
    parser.add_argument("--no-classes", action="store_true", help="count activation patterns, not split by class")
    add_search(parser)


def run(args: argparse.Namespace) -> int:
    with overtime(args):
        network = read_network(args)
        domain = read_domain(args, network)
    edges = args.edges or bool(args.graphml)
    atlas = regions(network, domain, classes=not args.no_classes, edges=edges, **search_settings(args))
    show(atlas, args)
    if atlas.region_complex.unsaved:
        args.failures.append(atlas.region_complex.unsaved)
    if atlas.notes:
        if args.proof or args.graphml:
            say("No proof or graph was written, since the search did not finish.")
        return UNDECIDED
    running, claim = work_settings(args) | {"timeout": None}, "edges" if args.edges else "regions"
    write_in_time(args.graphml, atlas.write_graphml, args)
    write_in_time(args.proof, lambda path: atlas.proof(claim, **running).save(path), args)
    return ANSWERED
