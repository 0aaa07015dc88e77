"""A fleet of Ascend servers on one Linux machine. See docs/lab.md."""
