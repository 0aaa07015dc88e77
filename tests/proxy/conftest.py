from contextlib import ExitStack

import pytest

from .engines import Engine
from .harness import running_proxy


@pytest.fixture
def engine():
    with ExitStack() as stack:
        yield lambda *models, **options: stack.enter_context(Engine(*models, **options))


@pytest.fixture
def endpoint():
    with running_proxy() as proxy:
        yield proxy
        print(proxy.log[-5000:] if proxy.state else "")  # pytest shows it only with a failure.


@pytest.fixture
def gateway():
    with running_proxy("s") as proxy:
        yield proxy
