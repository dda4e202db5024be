"""The test commands. Each runs all of its suites before it reports a failure."""

from collections.abc import Sequence

from tools import toolchain
from tools.build import RELEASE, SANITIZED, BuildTree
from tools.process import require_all, succeeds

QUICK_MARKERS = "not slow and not soak"


def test(arguments: Sequence[str]) -> None:
    RELEASE.build("headrace-all", "storage-faults", "unit-tests")
    match arguments:
        case ["slow", *rest]:
            require_all({"slow tests": pytest(RELEASE, "slow and not soak", rest)})
            return
        case ["all", *rest]:
            markers = "not soak"
        case [*rest]:
            markers = QUICK_MARKERS
    require_all(
        {
            "unit tests": succeeds([RELEASE.program("unit-tests")]),
            "JavaScript tests": succeeds(["node", "--test", "tests/javascript/*.test.js"]),
            "pytest": pytest(RELEASE, markers, rest),
        }
    )


def sanitize(arguments: Sequence[str]) -> None:
    SANITIZED.build("headrace-all", "unit-tests")
    require_all(
        {
            "unit tests": succeeds([SANITIZED.program("unit-tests")], variables_for(SANITIZED)),
            "pytest": pytest(SANITIZED, QUICK_MARKERS, arguments),
        }
    )


def soak(arguments: Sequence[str]) -> None:
    RELEASE.build("headrace-all", "storage-faults")
    SANITIZED.build("headrace-all", "unit-tests")
    soaking = {**variables_for(SANITIZED), "HEADRACE_SOAK": "1"}
    require_all(
        {
            "pytest": pytest(RELEASE, "soak", arguments),
            "sanitized unit tests": succeeds([SANITIZED.program("unit-tests")], soaking),
        }
    )


def pytest(tree: BuildTree, markers: str, arguments: Sequence[str]) -> bool:
    toolchain.install_requirements("test")
    # The folder comes from pyproject.toml, so that a path among the arguments narrows the run.
    return succeeds(
        ["python", "-m", "pytest", "-m", markers, "-n", "auto", *arguments], variables_for(tree)
    )


def variables_for(tree: BuildTree) -> dict[str, str]:
    variables = {"HEADRACE": str(tree.program("headrace"))}
    if tree is SANITIZED:
        variables["HEADRACE_SANITIZED"] = "1"
    return variables
