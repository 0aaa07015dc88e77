"""The stand-in for MindIE."""
