"""The `headrace` fixture: the program that $HEADRACE names, run in an empty folder."""

import os
import socket
from collections.abc import Iterator
from pathlib import Path

import pytest

pytest.register_assert_rewrite("tests.e2e.harness")

from tests.e2e.harness import ROOT, Headrace  # noqa: E402


@pytest.fixture(scope="session", autouse=True)
def no_cloud() -> Iterator[None]:
    """Keeps the cloud libraries from real credentials, real endpoints and metadata servers."""
    with socket.socket() as deaf, pytest.MonkeyPatch.context() as patch:
        deaf.bind(("127.0.0.1", 0))
        nowhere = f"127.0.0.1:{deaf.getsockname()[1]}"
        for name in list(os.environ):
            if name.startswith(("AWS_", "GOOGLE_", "CLOUD_STORAGE_")):
                patch.delenv(name)
        for name, value in {
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_ACCESS_KEY_ID": "MADEUPACCESSKEY",
            "AWS_SECRET_ACCESS_KEY": "made-up-secret-key",
            "AWS_REGION": "us-east-1",
            "AWS_ENDPOINT_URL": f"http://{nowhere}",
            "AWS_CONFIG_FILE": os.devnull,
            "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
            "STORAGE_EMULATOR_HOST": f"http://{nowhere}",
            "GOOGLE_APPLICATION_CREDENTIALS": os.devnull,
            "GCE_METADATA_HOST": nowhere,
            "GCE_METADATA_ROOT": nowhere,
            "NO_GCE_CHECK": "true",
            "no_proxy": ",".join(filter(None, [os.environ.get("no_proxy"), "127.0.0.1"])),
        }.items():
            patch.setenv(name, value)
        yield


@pytest.fixture(scope="session")
def program() -> Path:
    path = Path(os.environ.get("HEADRACE", ROOT / "build/bin/headrace")).absolute()
    if not path.is_file():
        pytest.fail(f"{path} does not exist: run `./dev build`, or set HEADRACE", pytrace=False)
    return path


@pytest.fixture
def headrace(program: Path, tmp_path: Path) -> Iterator[Headrace]:
    runner = Headrace(program, tmp_path)
    yield runner
    runner.close()
