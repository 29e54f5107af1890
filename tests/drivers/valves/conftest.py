import pytest

from tests.rigs.valve_bench import CONTROLLERS


@pytest.fixture(params=CONTROLLERS)
def kind(request):
    return CONTROLLERS[request.param]
