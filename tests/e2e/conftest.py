"""The `lake` fixture: one table of each format."""

import pytest

from tests.e2e.lake import KINDS, Lake


@pytest.fixture(params=KINDS)
def lake(headrace, request):
    return Lake(headrace, request.param)
