"""Compares a plan with what runs, and decides what each playbook does about it."""
