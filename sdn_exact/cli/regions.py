"""`sdn-exact regions`"""

import argparse

from sdn_exact.atlas.building import regions
from sdn_exact.cli.invocation import Invocation
from sdn_exact.cli.network_options import add_network, read_network_and_domain
from sdn_exact.cli.options import ANSWERED, UNDECIDED
from sdn_exact.cli.search_options import add_search, search_settings
from sdn_solvers.messages import say


def configure(parser: argparse.ArgumentParser) -> None:
    add_network(parser)
    parser.add_argument("--edges", action="store_true", help="also find every pair of regions with a common boundary")
    parser.add_argument("--no-classes", action="store_true", help="count activation patterns, not split by class")
    add_search(parser)


def run(args: argparse.Namespace, invocation: Invocation) -> int:
    network, domain = read_network_and_domain(args, invocation)
    edges = args.edges or bool(args.graphml)
    atlas = regions(network, domain, classes=not args.no_classes, edges=edges, **search_settings(args, invocation))
    invocation.show(atlas)
    if atlas.region_complex.unsaved:
        invocation.failures.append(atlas.region_complex.unsaved)
    if atlas.notes:
        if args.proof or args.graphml:
            say("No proof or graph was written, since the search did not finish.")
        return UNDECIDED
    running, claim = invocation.running(timed=False), "edges" if args.edges else "regions"
    invocation.write_in_time(args.graphml, atlas.write_graphml)
    invocation.write_in_time(args.proof, lambda path: atlas.proof(claim, **running).save(path))
    return ANSWERED
