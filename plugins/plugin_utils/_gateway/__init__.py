"""Decides what each gateway should serve."""
