"""Turns hosts and services into a plan. Plain data in, findings and plans out."""
