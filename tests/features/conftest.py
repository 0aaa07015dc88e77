from ..integration.conftest import four_nodes, lab

__all__ = ["four_nodes", "lab"]
