"""The options that name a VNN-LIB query, and say how to read it."""

from __future__ import annotations

import argparse
from typing import TYPE_CHECKING

from sdn_exact.errors import OptionError

if TYPE_CHECKING:
    from sdn_exact.specs.vnnlib import Vnnlib


def add_query(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("query", metavar="FILE", help="the .vnnlib file, of version 1.0 or 2.0")
    add_query_options(parser)


def add_query_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("VNN-LIB 2.0").add_argument
    summary = "the model of a network that the query declares; repeatable"
    add("--network", dest="networks", action="append", default=[], metavar="NAME=FILE", help=summary)
    add("--real", action="store_true", help="read a query in floats as one in real arithmetic")


def named_files(args: argparse.Namespace) -> dict[str, str]:
    files: dict[str, str] = {}
    for text in args.networks:
        name, _, file = text.partition("=")
        if not (name and file):
            raise OptionError(f"--network {text} is not NAME=FILE. Write it like --network f=model.onnx.")
        if name in files:
            raise OptionError(f"--network gives {name} twice. Give one file for each network.")
        files[name] = file
    return files


def read_query(args: argparse.Namespace) -> Vnnlib:
    from sdn_exact.specs.vnnlib import load_vnnlib

    return load_vnnlib(args.query, networks=named_files(args), real=args.real)
