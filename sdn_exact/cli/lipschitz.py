"""`sdn-exact lipschitz`: compute the Lipschitz constant, or the smallest epsilon for a delta."""

import argparse

from sdn_exact.cli.invocation import Invocation
from sdn_exact.cli.network_options import add_network, read_network_and_domain
from sdn_exact.cli.options import (
    ANSWERED,
    UNDECIDED,
    add_json,
    add_work,
)
from sdn_exact.cli.prove import add_logits
from sdn_exact.errors import OptionError
from sdn_exact.specs.constants import lipschitz, smallest_epsilon
from sdn_exact.specs.statements import norm_name


def configure(parser: argparse.ArgumentParser) -> None:
    add_network(parser)
    add = parser.add_argument
    add("--norm", default="inf", type=norm_name, metavar="1|2|inf", help="for inputs and outputs alike (default: inf)")
    add("--delta", metavar="D", help="instead, find the smallest epsilon with which `prove robust --delta D` holds")
    add("--proof", metavar="FILE", help="save a proof that the constant is large enough, for `sdn-exact check`")
    for add_options in (add_logits, add_json, add_work):
        add_options(parser)


def run(args: argparse.Namespace, invocation: Invocation) -> int:
    if args.delta is not None and args.norm != "inf":
        raise OptionError("Robustness is defined in the inf-norm. Leave --norm out when you give --delta.")
    if args.proof and args.norm == "2":
        raise OptionError("A constant in the 2-norm has no proof file. Leave --proof out, or use the norm 1 or inf.")
    network, domain = read_network_and_domain(args, invocation)
    invocation.check_outputs()
    find, setting = (lipschitz, args.norm) if args.delta is None else (smallest_epsilon, args.delta)
    constant = find(network, setting, domain, logits=args.logits, **invocation.running())
    invocation.show(constant)
    if constant.complete:
        invocation.write_in_time(args.proof, lambda path: constant.proof().save(path))
    return ANSWERED if constant.complete else UNDECIDED
