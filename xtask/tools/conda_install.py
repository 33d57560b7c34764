"""Install conda packages on a machine that has no micromamba."""

import argparse
import asyncio
from pathlib import Path

from rattler import VirtualPackage, install, solve


async def create(prefix: Path, channel: str, specs: list[str]) -> None:
    records = await solve([channel], specs, virtual_packages=VirtualPackage.detect())
    await install(records, target_prefix=prefix, show_progress=False)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--prefix", type=Path, required=True)
    parser.add_argument("--channel", required=True)
    parser.add_argument("specs", nargs="+")
    options = parser.parse_args()
    asyncio.run(create(options.prefix, options.channel, options.specs))


if __name__ == "__main__":
    main()
