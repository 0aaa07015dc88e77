from ..driving import execute
from .cores import programs_of


def test_the_unit_tests_pass(core):
    execute(programs_of(core) / "python", "-m", "pytest", "-q", "tests/unit", timeout=1800).succeeded()
