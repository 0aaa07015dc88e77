import pytest

from .cores import CORES
from .pythons import MissingPython, find_python


@pytest.fixture(params=CORES, ids=lambda core: core.name)
def core(request, cores):
    return request.param


@pytest.fixture(scope="session")
def cores(request):
    """Those of the tests that were selected. Their Pythons are all looked for before any of them runs."""
    parameters = (item.callspec.params for item in request.session.items if hasattr(item, "callspec"))
    selected = {given["core"] for given in parameters if "core" in given}
    missing = []
    for version in sorted({version for core in selected for version in (core.controller_python, core.host_python)}):
        try:
            find_python(version)
        except MissingPython as error:
            missing.append(str(error))
    if missing:
        pytest.exit("\n".join(missing), returncode=1)
    return selected
