import pytest

from ..driving import running_lab


@pytest.fixture(scope="session")
def four_nodes():
    with running_lab(4) as lab:
        yield lab


@pytest.fixture
def lab(four_nodes):
    yield four_nodes
    four_nodes.reset()
