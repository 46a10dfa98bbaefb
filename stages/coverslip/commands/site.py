"""`coverslip site`: take part in a federation with one hospital's folder."""

import argparse
from pathlib import Path

from coverslip.federation.remote.keys import SiteKeys
from coverslip.federation.remote.options import ON_LOOPBACK, add_shared_arguments, address, require_flower
from coverslip.federation.remote.terms import Terms
from coverslip.serving.files import require_outside


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("data", type=Path, metavar="DATA", help="this hospital's cases, in any known layout")
    add_shared_arguments(parser, waits_for="a coordinator that cannot be reached")
    parser.add_argument(
        "--coordinator", type=address, default=ON_LOOPBACK, metavar="HOST:PORT", help="default: %(default)s"
    )


def run(arguments: argparse.Namespace) -> None:
    require_flower()
    require_outside(arguments.out, [arguments.data])
    terms = Terms.read(arguments.params, arguments.study, arguments.model)
    keys = SiteKeys.load(arguments.keys)

    from coverslip.federation.remote.site import take_part  # torch and Flower take seconds, so mistakes come first

    take_part(arguments.data, terms, keys, str(arguments.coordinator), arguments.out, arguments.timeout)
