"""Turns hosts and services into a plan, without contacting any host."""
