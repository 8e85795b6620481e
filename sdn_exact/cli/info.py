"""`sdn-exact info`"""

import argparse

from sdn_exact.analysis.description import info
from sdn_exact.cli.invocation import Invocation
from sdn_exact.cli.network_options import add_network, read_network_and_domain
from sdn_exact.cli.options import ANSWERED, add_json


def configure(parser: argparse.ArgumentParser) -> None:
    add_network(parser)
    parser.add_argument("--radius", default="4%", metavar="R", help="the radius that verify would be given (4%%)")
    add_json(parser)


def run(args: argparse.Namespace, invocation: Invocation) -> int:
    network, domain = read_network_and_domain(args, invocation)
    invocation.show(info(network, domain, args.radius))
    return ANSWERED
