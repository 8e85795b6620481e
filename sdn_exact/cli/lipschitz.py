"""`sdn-exact lipschitz`: compute the Lipschitz constant, or the smallest epsilon for a delta."""

import argparse

from sdn_exact.cli.network_options import add_network, read_domain, read_network
from sdn_exact.cli.options import (
    ANSWERED,
    UNDECIDED,
    add_json,
    add_work,
    check_outputs,
    overtime,
    show,
    work_settings,
    write_in_time,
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


def run(args: argparse.Namespace) -> int:
    if args.delta is not None and args.norm != "inf":
        raise OptionError("Robustness is defined in the inf-norm. Leave --norm out when you give --delta.")
    if args.proof and args.norm == "2":
        raise OptionError("A constant in the 2-norm has no proof file. Leave --proof out, or use the norm 1 or inf.")
    with overtime(args):
        network = read_network(args)
        domain = read_domain(args, network)
    check_outputs(args)
    find, setting = (lipschitz, args.norm) if args.delta is None else (smallest_epsilon, args.delta)
    constant = find(network, setting, domain, logits=args.logits, **work_settings(args))
    show(constant, args)
    if constant.complete:
        write_in_time(args.proof, lambda path: constant.proof().save(path), args)
    return ANSWERED if constant.complete else UNDECIDED
