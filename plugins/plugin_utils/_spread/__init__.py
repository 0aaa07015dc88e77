"""Brings weights from their source to the hosts."""
