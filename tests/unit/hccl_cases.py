"""The finding about which devices can work together."""

from ..planning import fleet
from .inventory_cases import m

CASES = {"devices.topology": m({"devices": "1-2"}, {"devices": "2-3"}, hosts=fleet(1, 16))}
