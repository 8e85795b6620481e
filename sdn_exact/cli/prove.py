"""`sdn-exact prove`: decide a global specification."""

import argparse
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any, cast

from sdn_exact.cli.invocation import Invocation
from sdn_exact.cli.network_options import (
    add_network,
    add_rows,
    layout_settings,
    read_asked_rows,
    read_domain,
    read_input,
    read_network,
    read_query_domain,
)
from sdn_exact.cli.options import (
    add_gate,
    add_json,
    add_work,
    verdict_status,
)
from sdn_exact.cli.vnnlib_options import add_query, read_query
from sdn_exact.errors import OptionError
from sdn_exact.formats.load import load
from sdn_exact.formats.records import Records, records_of
from sdn_exact.model.domain import Domain
from sdn_exact.model.network import Network
from sdn_exact.specs.proving import prove
from sdn_exact.specs.statements import (
    Fair,
    Hyperproperty,
    Lipschitz,
    LocallyRobust,
    Monotone,
    Robust,
    RobustOrAbstain,
    Specification,
)
from sdn_exact.specs.verdicts import Undecided

if TYPE_CHECKING:
    from sdn_exact.specs.rows.result import RowVerdicts

_DELTA = "how far apart two inputs may be on each axis; 4%% is a share of each input's range"
_RADIUS = "how far each number, or each column that --free names, may move; 4%% is a share of its range"


def add_logits(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--logits", action="store_true", help="ask about the values before a final Sigmoid or Softmax")


def add_sensitive(command: argparse.ArgumentParser) -> None:
    command.add_argument("--input", metavar="I", help="the sensitive input, or column of categories")
    command.add_argument(
        "--values", metavar="A,B,...", help="the values or categories to compare (default: every category)"
    )
    command.add_argument("--one-hot", metavar="I,J,...", help="or: the inputs that encode the attribute, one at 1")
    command.add_argument("--ties", choices=("class", "share"), default="class", help="share: a common winner will do")


def configure(parser: argparse.ArgumentParser) -> None:
    properties = parser.add_subparsers(dest="property", required=True, metavar="PROPERTY")

    def add(name: str, summary: str, stated: Callable[[argparse.Namespace], Specification]) -> argparse.ArgumentParser:
        command = properties.add_parser(name, help=summary, description=f"Decide whether {summary}.")
        command.set_defaults(stated=stated)
        for add_options in (add_network, add_rows, add_logits, add_gate, add_json, add_work):
            add_options(command)
        command.add_argument("--proof", metavar="FILE", help="save the evidence, for `sdn-exact check`")
        command.add_argument("-o", "--table", metavar="TABLE", help="with --rows: write each row's verdict as CSV")
        return command

    command = add("monotone", "an output only rises, or only falls, with an input", _monotone)
    command.add_argument("--input", required=True, metavar="I", help="the input that is raised")
    command.add_argument("--output", metavar="J", help="the output; needed if there are several")
    command.add_argument("--versus", metavar="K", help="ask about that output's lead over this one")
    direction = command.add_mutually_exclusive_group(required=True)
    direction.add_argument("--increasing", action="store_true", help="the output never falls")
    direction.add_argument("--decreasing", action="store_true", help="the output never rises")

    command = add("robust", "close inputs have close outputs", lambda args: Robust(args.delta, args.epsilon))
    command.add_argument("--delta", required=True, metavar="D", help=_DELTA)
    command.add_argument("--epsilon", required=True, metavar="E", help="how far apart their outputs may be")

    summary = "close inputs have one class, unless either abstains"
    command = add("robust-or-abstain", summary, lambda args: RobustOrAbstain(args.delta, args.abstain))
    command.add_argument("--delta", required=True, metavar="D", help=_DELTA)
    command.add_argument("--abstain", metavar="J", help="the class that means no answer (default: none does)")

    summary = "every valid record near a given one has its class"
    command = add("locally-robust", summary, lambda args: LocallyRobust(args.radius, args.free))
    command.add_argument("--radius", required=True, metavar="R", help=_RADIUS)
    command.add_argument("--at", metavar="POINT", help="in place of --rows: one input, as numbers or as a file")

    summary = "the outputs move at most K times as far as the inputs"
    command = add("lipschitz", summary, lambda args: Lipschitz(args.constant, args.norm))
    command.add_argument("--constant", required=True, metavar="K", help="the bound on that ratio")
    command.add_argument("--norm", default="inf", metavar="1|inf", help="for inputs and outputs alike (default: inf)")

    add_sensitive(add("fair", "a sensitive attribute never changes the class", read_fair))
    add_query(add("vnnlib", "a VNN-LIB query is unsatisfiable", read_query))

    command = add("nndh", "Sat >= 0 on the inputs that In makes, for every point of the domain", _hyperproperty)
    command.add_argument(
        "--in", dest="inputs", required=True, metavar="NET", help="In; the domain options give its box"
    )
    command.add_argument(
        "--sat", required=True, metavar="NET", help="Sat, which reads the inputs and then their outputs"
    )


def run(args: argparse.Namespace, invocation: Invocation) -> int:
    if args.table is not None and args.rows is None:
        raise OptionError("-o writes the verdict at each record of a table. Give that table with --rows.")
    with invocation.overtime():
        network, specification = read_network(args), args.stated(args)
        if args.property == "monotone" and args.output is None and network.outputs > 1:
            raise OptionError(f"The network has {network.outputs} outputs. Say which one with --output.")
        domain = _domain(args, network, specification)
        if getattr(args, "at", None) is not None:
            specification = replace(specification, at=read_input(args.at, args, network))
        data = _data(args, network, domain)
    rows = read_asked_rows(args, network, invocation, domain)
    invocation.check_outputs()
    verdict = prove(network, specification, domain, rows=rows, data=data, logits=args.logits, **invocation.running())
    invocation.show(verdict)
    if rows is not None:
        invocation.write(args.table, cast("RowVerdicts", verdict).write_csv)
    if not isinstance(verdict, Undecided):
        invocation.write_in_time(args.proof, lambda path: cast(Any, verdict).proof().save(path))
    return verdict_status(verdict.verdict, args)


def _data(args: argparse.Namespace, network: Network, domain: Domain | None) -> Records | None:
    """Return the records that gave the domain, for the search to start from."""
    if args.data is None or args.rows is not None or args.property == "nndh":
        return None
    return records_of(args.data, network, domain, columns=args.columns, **layout_settings(args))


def _monotone(args: argparse.Namespace) -> Specification:
    return Monotone(args.input, args.output or 0, args.increasing, args.versus)


def read_fair(args: argparse.Namespace) -> Specification:
    return Fair(args.input, None if args.values is None else args.values.split(","), args.one_hot, args.ties)


def _hyperproperty(args: argparse.Namespace) -> Specification:
    inputs = load(args.inputs)
    return Hyperproperty(inputs.box(read_domain(args, inputs)), inputs, load(args.sat))


def _domain(args: argparse.Namespace, network: Network, specification: Specification) -> Domain | None:
    if args.property == "nndh":
        return None
    if args.property == "locally-robust" and args.around is None:  # Then --free is about the property alone.
        args = argparse.Namespace(**vars(args) | {"free": None})
    return read_query_domain(args, network, specification) if args.property == "vnnlib" else read_domain(args, network)
