"""Reads what an operator wrote into typed hosts and services."""
