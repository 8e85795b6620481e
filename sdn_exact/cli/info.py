"""`sdn-exact info`"""

import argparse

from sdn_exact.analysis.description import info
from sdn_exact.cli.network_options import add_network, read_domain, read_network
from sdn_exact.cli.options import ANSWERED, add_json, show


def configure(parser: argparse.ArgumentParser) -> None:
    add_network(parser)
    add_json(parser)


def run(args: argparse.Namespace) -> int:
    network = read_network(args)
    show(info(network, read_domain(args, network)), args)
    return ANSWERED
