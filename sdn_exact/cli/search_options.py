"""The options that `verify`, `regions` and `demo` share."""

import argparse
from collections.abc import Sequence
from dataclasses import fields
from typing import Any

from sdn_exact.cli.invocation import Invocation
from sdn_exact.cli.options import add_json, add_work
from sdn_exact.geometry.region_complex import METHODS
from sdn_exact.geometry.state import Limits

_LIMITS = {
    "regions": "regions to list by LP",
    "vertices": "vertices to keep",
    "piece_solves": "solves to find the pieces by LP",
    "share_cells": "cells to compare with the pieces' balls",
    "estimates": "pieces to try for protrusions, above four free inputs",
}


def add_search(
    parser: argparse.ArgumentParser,
    methods: Sequence[str] = METHODS,
    method_help: str = "the geometry; the answers are the same",
) -> None:
    parser.add_argument("--method", choices=methods, default="auto", help=method_help)
    parser.add_argument("--proof", metavar="FILE", help="write a proof, for `sdn-exact check`")
    parser.add_argument("--graphml", metavar="FILE", help="write the classification graph")
    parser.add_argument("--checkpoint", metavar="FILE", help="keep the atlas in FILE, and resume from it if it exists")
    add_json(parser)
    add_work(parser)
    group = parser.add_argument_group("work limits")
    for limit in fields(Limits):
        text = f"{_LIMITS[limit.name]} (default: {limit.default:,})"
        group.add_argument(
            f"--max-{limit.name.replace('_', '-')}", type=int, default=limit.default, metavar="N", help=text
        )


def search_settings(args: argparse.Namespace, invocation: Invocation) -> dict[str, Any]:
    """Return the API's keyword arguments, once it is clear that every output can be written without harm."""
    invocation.check_outputs()
    limits = Limits(**{limit.name: getattr(args, f"max_{limit.name}") for limit in fields(Limits)})
    return {
        "method": args.method,
        "limits": limits,
        "checkpoint": args.checkpoint,
        "proof": bool(args.proof),
        **invocation.running(),
    }
