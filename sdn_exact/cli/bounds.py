"""`sdn-exact bounds`: compute the exact range of each output, or of a lead between two."""

import argparse

from sdn_exact.cli.invocation import Invocation
from sdn_exact.cli.network_options import add_network, read_network_and_domain
from sdn_exact.cli.options import ANSWERED, UNDECIDED, add_json, add_work
from sdn_exact.cli.prove import add_logits
from sdn_exact.errors import Stopped
from sdn_exact.specs.ranges import Ranges, bounds


def configure(parser: argparse.ArgumentParser) -> None:
    add_network(parser)
    add = parser.add_argument
    add("--output", metavar="J", help="the output, or several with commas (default: all)")
    add("--versus", metavar="K", help="ask about each one's lead over this output")
    add("--proof", metavar="FILE", help="save a proof that each range holds and is reached, for `sdn-exact check`")
    for add_options in (add_logits, add_json, add_work):
        add_options(parser)


def run(args: argparse.Namespace, invocation: Invocation) -> int:
    network, domain = read_network_and_domain(args, invocation)
    invocation.check_outputs()
    ranges = bounds(network, domain, output=args.output, versus=args.versus, logits=args.logits, **invocation.running())
    invocation.show(ranges)
    invocation.write_in_time(args.proof, lambda path: _save_proof(ranges, path))
    return ANSWERED if ranges.complete else UNDECIDED


def _save_proof(ranges: Ranges, path: str) -> None:
    if not ranges.is_finite:
        raise Stopped(str(ranges.reason))
    ranges.proof().save(path)
