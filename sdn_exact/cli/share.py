"""`sdn-exact share`: bound the fraction of the domain where a class wins, a query holds or fairness fails."""

import argparse
from collections.abc import Callable

from sdn_exact.cli.invocation import Invocation
from sdn_exact.cli.network_options import add_network, read_domain, read_network, read_query_domain
from sdn_exact.cli.options import ANSWERED, UNDECIDED, add_json, add_work
from sdn_exact.cli.prove import add_logits, add_sensitive, read_fair
from sdn_exact.cli.vnnlib_options import add_query, read_query
from sdn_exact.shares.question import DEFAULT_PRECISION, Inputs, share

_PRECISION = (
    f"how far apart the bounds may be, as 0.001 or 0.1%%; 0 for the exact value (default: {DEFAULT_PRECISION}%)"
)


def configure(parser: argparse.ArgumentParser) -> None:
    sets = parser.add_subparsers(dest="set", required=True, metavar="SET")

    def add(name: str, summary: str, stated: Callable[[argparse.Namespace], Inputs]) -> argparse.ArgumentParser:
        command = sets.add_parser(name, help=summary, description=f"Bound the share of {summary}.")
        command.set_defaults(stated=stated, logits=False)
        for add_options in (add_network, add_json):
            add_options(command)
        add_work(command, has_plain_method=False)
        command.add_argument("--precision", default=DEFAULT_PRECISION, metavar="P", help=_PRECISION)
        command.add_argument("--proof", metavar="FILE", help="save a proof of the bounds, for `sdn-exact check`")
        return command

    command = add("class", "the inputs that have a class", lambda args: args.label)
    command.add_argument("--class", dest="label", required=True, metavar="C", help="the class, by index or name")

    command = add("vnnlib", "the inputs of a VNN-LIB query's box that meet its assertions", read_query)
    add_query(command)
    add_logits(command)

    add_sensitive(add("fair", "the inputs whose class changes with a sensitive attribute", read_fair))


def run(args: argparse.Namespace, invocation: Invocation) -> int:
    with invocation.overtime():
        network, inputs = read_network(args), args.stated(args)
        domain = read_query_domain(args, network, inputs) if args.set == "vnnlib" else read_domain(args, network)
    invocation.check_outputs()
    result = share(network, inputs, domain, precision=args.precision, logits=args.logits, **invocation.running())
    invocation.show(result)
    invocation.write(args.proof, lambda path: result.proof().save(path))
    return ANSWERED if result.complete else UNDECIDED
