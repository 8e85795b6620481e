"""`sdn-exact check`"""

import argparse

from sdn_exact.checker.check import check
from sdn_exact.cli.network_options import add_network, read_domain, read_network
from sdn_exact.cli.options import ANSWERED, REJECTED, add_json, add_workers, show


def configure(parser: argparse.ArgumentParser) -> None:
    add_network(parser)
    parser.add_argument("proof", metavar="PROOF", help="the proof file; given a domain too, the proof must be about it")
    add_json(parser)
    add_workers(parser)


def run(args: argparse.Namespace) -> int:
    network = read_network(args)
    result = check(network, args.proof, read_domain(args, network), args.workers)
    show(result, args)
    return ANSWERED if result else REJECTED
