"""Connects the jobs to Ansible. No other package imports Ansible."""
