"""The data libraries that Headrace is compared with, each installed when first asked for."""

import sys
from importlib import metadata

from bench.runtimes import RUNNERS, Runtime
from tools import toolchain
from tools.process import output_of

SCRIPT = RUNNERS / "table_peers.py"


def python_package(name: str) -> Runtime:
    """Its command is to be followed by WORKLOAD PEER INPUT OUTPUT."""
    toolchain.install_requirements("test", "bench")
    return Runtime(metadata.version(name), [sys.executable, SCRIPT])


def spark() -> Runtime:
    prefix = toolchain.environment("spark")
    python = prefix / "bin/python"
    version = output_of([python, "-c", "import pyspark; print(pyspark.__version__)"]).strip()
    variables = [
        f"JAVA_HOME={prefix}/lib/jvm",
        f"PYSPARK_PYTHON={python}",
        "SPARK_LOCAL_IP=127.0.0.1",
    ]
    return Runtime(version, ["env", *variables, python, SCRIPT])
