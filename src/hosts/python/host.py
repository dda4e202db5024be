"""What the engine starts. Any Python can parse this file, and so say that it is too old."""

import sys

if sys.implementation.name != "cpython" or sys.hexversion < 0x030A0000 or "t" in sys.abiflags:
    sys.exit(sys.executable + " is not CPython 3.10 or later with a GIL: " + sys.version.split()[0])

from headrace_host.runtime import serve

serve()
