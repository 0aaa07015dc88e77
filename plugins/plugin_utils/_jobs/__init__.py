"""The job of each playbook, as a sequence of stages."""
