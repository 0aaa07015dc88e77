"""Decides which replicas change, and takes them through the change step by step."""
