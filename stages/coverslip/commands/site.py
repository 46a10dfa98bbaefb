"""`coverslip site`: take part in a federation with one hospital's folder."""

import argparse
from pathlib import Path

from coverslip.commands.model_options import require_outside
from coverslip.deployment.keys import SiteKeys
from coverslip.deployment.options import ON_LOOPBACK, add_shared_arguments, address, require_flower
from coverslip.deployment.terms import Terms


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("data", type=Path, metavar="DATA", help="this hospital's images and masks")
    add_shared_arguments(parser, waits_for="a coordinator that cannot be reached")
    parser.add_argument(
        "--coordinator", type=address, default=ON_LOOPBACK, metavar="HOST:PORT", help="default: %(default)s"
    )


def run(arguments: argparse.Namespace) -> None:
    require_flower()
    require_outside(arguments.out, [arguments.data])
    terms, keys = Terms.read(arguments.params, arguments.model), SiteKeys.load(arguments.keys)

    from coverslip.deployment.site import take_part  # torch and Flower take seconds, so mistakes come first

    take_part(arguments.data, terms, keys, str(arguments.coordinator), arguments.out, arguments.timeout)
