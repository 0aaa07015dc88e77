"""Checks the plan against the hosts before anything starts."""
