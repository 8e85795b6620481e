"""The options that name a network and its domain."""

from __future__ import annotations

import argparse
from typing import TYPE_CHECKING, Any

from sdn_exact.cli.domain_options import fixed, hull, is_file_name, kept_categories, narrowed, numbers, typed_record
from sdn_exact.cli.invocation import Invocation
from sdn_exact.errors import DomainError, OptionError
from sdn_exact.formats.domains import data_range, for_network, load_domain, read_point
from sdn_exact.formats.load import load
from sdn_exact.formats.records import Records, read_records, some_rows
from sdn_exact.model.domain import Domain
from sdn_exact.model.network import Network
from sdn_solvers.matrix import Array, Vector

if TYPE_CHECKING:
    from sdn_exact.specs.statements import Specification


def add_network(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("network", metavar="NET", help="an .onnx, .safetensors or .nnet file, or a torch state dict")
    add = parser.add_argument_group("network and classes").add_argument
    add("--activations", metavar="KIND,...", help="for a state dict: relu, leaky_relu:0.01, sliding_door:K:ALPHA, ...")
    add("--argmin", action="store_true", help="the smallest output wins")
    add("--class-names", metavar="A,B,...", help="names for the classes")
    add = parser.add_argument_group("domain", "By default, the one stored in the network file.").add_argument
    add("--lower", help="one number, or one for each input with commas between")
    add("--upper", help="likewise")
    add("--domain", metavar="FILE", help="JSON with lower and upper; a table of name, lower, upper; or a .vnnlib")
    add("--data", metavar="FILE", help="the range of the samples in a table or .npy file, with every category")
    add("--columns", metavar="A,B,...", help="the columns of that table that are the inputs")
    add("--around", metavar="POINT", help="one record: its values with commas between, NAME=V,..., or a file")
    add("--within", metavar="R", help="stay this close to that input; 5%% is a share of each input's range")
    add("--free", metavar="A,B,...", help="fix every other input at its value in that input")
    add(
        "--fix",
        action="append",
        metavar="NAME=V",
        help="fix an input or a slice such as 2:10, or keep categories: job=cook,clerk; repeatable",
    )
    add("--range", action="append", metavar="NAME=A:B", help="narrow an input, or a slice; repeatable")
    add("--integer", metavar="A,B,...", help="the inputs that take whole values only")
    add("--no-marks", action="store_true", help="drop the integer and one_hot marks, so that every input is real")
    add_layout(parser)


def add_rows(parser: argparse.ArgumentParser, *, required: bool = False) -> None:
    parser.add_argument(
        "--rows", required=required, metavar="FILE", help="the records to ask about: a table or an .npy file"
    )


def add_layout(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("tables", "Needed only where a table leaves these in doubt.").add_argument
    add("--header", action=argparse.BooleanOptionalAction, help="whether the first row names the columns")
    add("--total-row", action=argparse.BooleanOptionalAction, help="whether the last row is a summary to leave out")
    add("--decimal", choices=(".", ","), metavar=".|,", help="the decimal mark")


def layout_settings(args: argparse.Namespace) -> dict[str, Any]:
    """Return the keyword arguments that every reader of tables takes."""
    return {"header": args.header, "decimal": args.decimal, "total_row": args.total_row}


def read_network_and_domain(args: argparse.Namespace, invocation: Invocation) -> tuple[Network, Domain | None]:
    """Read both, within the command's timeout."""
    with invocation.overtime():
        network = read_network(args)
        return network, read_domain(args, network)


def read_network(args: argparse.Namespace) -> Network:
    network = load(args.network, activations=args.activations)
    names = [name.strip() for name in args.class_names.split(",")] if args.class_names else network.class_names
    return network.replace(argmin=args.argmin or network.argmin, class_names=names)


def read_domain(args: argparse.Namespace, network: Network) -> Domain | None:
    """Return the domain that the options give, or None if they give none. `network.box(...)` completes it."""
    is_query = getattr(args, "query", None) is not None  # VNN-LIB declares its inputs Real.
    marks = not (args.no_marks or is_query)
    box = _whole_domain(args, network, marks)
    changes_stored = args.around or args.fix or args.range or args.integer or (args.no_marks and not is_query)
    if box is None and network.domain is not None and changes_stored:
        box = network.domain if marks else network.domain.with_marks((), ())
    if args.around is not None:
        box = _around(args, network, box)
    elif args.within is not None or args.free is not None:
        raise OptionError("--within and --free need an input to start from. Give it with --around.")
    if args.fix or args.range:
        box = _narrowed(args, network, box)
    return box if args.integer is None else network.box(box).with_integer(args.integer)


def _narrowed(args: argparse.Namespace, network: Network, box: Domain | None) -> Domain:
    named = Domain(0, 1).fitted(network.inputs, network.input_names) if box is None else network.box(box)
    if not named.one_hot and (groups := network.schema().groups):  # Even with --no-marks, a category can be chosen.
        named = Domain(0, 1, named.input_names, one_hot=groups)
    chosen = {text: kept_categories(text, named) for text in args.fix or ()}
    ranges = [*map(narrowed, args.range or ()), *(fixed(text) for text, kept in chosen.items() if kept is None)]
    box = hull(ranges, network) if box is None else network.box(box)
    for inputs, *ends in ranges:
        box = box.narrow({inputs: ends})
    for name, categories in filter(None, chosen.values()):
        box = box.with_marks(box.integer, named.one_hot).fix({name: categories}).with_marks(box.integer, box.one_hot)
    return network.box(box.with_marks((), ()) if args.no_marks else box)


def read_rows(args: argparse.Namespace, network: Network, invocation: Invocation) -> Array | None:
    """Return samples from the file that --data names, if it names one."""
    if args.data is None:
        return None
    with invocation.overtime():
        return some_rows(args.data, network, args.columns, **layout_settings(args))


def read_asked_rows(
    args: argparse.Namespace, network: Network, invocation: Invocation, domain: Domain | None = None
) -> Records | None:
    """Return the records in the file that --rows names, if it names one. A domain may bring names and groups."""
    if args.rows is None:
        return None
    with invocation.overtime():
        return read_records(args.rows, network, domain, columns=args.columns, **layout_settings(args))


def read_query_domain(args: argparse.Namespace, network: Network, query: Specification) -> Domain | None:
    """Like `read_domain`, but --fix and --range narrow a VNN-LIB query's own bounds, and not those of the network."""
    if not (args.lower or args.upper or args.domain or args.data or args.around):
        network = network.replace(
            domain=query.on(network, None).box if args.fix or args.range or args.integer else None
        )
    return read_domain(args, network)


def _whole_domain(args: argparse.Namespace, network: Network, marks: bool) -> Domain | None:
    bounds = args.lower is not None or args.upper is not None
    if [bounds, args.domain is not None, args.data is not None].count(True) > 1:
        raise DomainError("The domain is given twice. Use one of --lower with --upper, --domain and --data.")
    if args.columns is not None and not (args.data or args.around or getattr(args, "rows", None)):
        raise OptionError("--columns chooses the inputs in a file of samples. Give that file with --data.")
    if args.domain is not None:
        if network.domain is not None and not marks:  # A query keeps the file's marks, but not the network's.
            network = network.replace(domain=network.domain.with_marks((), ()))
        return load_domain(args.domain, network, marks=not args.no_marks, **layout_settings(args))
    if args.data is not None:
        return data_range(args.data, network, columns=args.columns, marks=marks, **layout_settings(args))
    if bounds and (args.lower is None or args.upper is None):
        raise DomainError("Only one side of the domain is given. Give both --lower and --upper.")
    return for_network(Domain(numbers(args.lower), numbers(args.upper)), network, marks) if bounds else None


def _around(args: argparse.Namespace, network: Network, outer: Domain | None) -> Domain:
    if args.within is None and (args.free is None or outer is None):
        raise DomainError("--around needs a size. Add --within R; or, given a domain, --free with the inputs to vary.")
    schema = network.schema(outer)
    point, is_raw = _input(args.around, args, network if network.schema().is_raw else network.replace(domain=outer))
    if args.within is None:
        return network.box(outer).through(point, args.free)
    radii = list[Any](numbers(args.within))
    if is_raw:  # A record keeps its categories, but for those that are to be free.
        freed = {*(outer or Domain(0, 1, schema.names)).indices(args.free or ())}
        spread = enumerate(schema.of_numbers(radii, None))
        radii = [(1 if i in freed else 0) if radius is None else radius for i, radius in spread]
    box = network.box(Domain.around(point, radii, outer))
    if outer is None and network.columns and not args.no_marks:
        box = for_network(box, network)
    return box if args.free is None else box.through(point, args.free)


def read_input(given: str, args: argparse.Namespace, network: Network) -> Vector:
    """Read one input that an option gives: as a file, or as values with commas between."""
    return _input(given, args, network)[0]


def _input(given: str, args: argparse.Namespace, network: Network) -> tuple[Vector, bool]:
    """The flag says that it was given as a raw record, and not as a number for each input."""
    if is_file_name(given):
        return read_point(given, network, columns=args.columns, **layout_settings(args))
    record = typed_record(given, network)
    return network.point(record), isinstance(record, dict) or len(record) != network.inputs
