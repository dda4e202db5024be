"""Install conda-forge packages where there is no conda client: rattler_install.py PREFIX SPEC...

Runs on the system's Python, which may be as old as 3.9.
"""

import asyncio
import os
import sys
from pathlib import Path

import rattler


async def install(prefix: Path, specs: list[str]) -> None:
    records = await rattler.solve(
        ["conda-forge"], specs, virtual_packages=rattler.VirtualPackage.detect()
    )
    await rattler.install(records, prefix, show_progress=sys.stderr.isatty())


if __name__ == "__main__":
    asyncio.run(install(Path(sys.argv[1]), sys.argv[2:]))
    # Rattler's worker threads can still call into Python while it shuts down, and crash it.
    os._exit(0)
