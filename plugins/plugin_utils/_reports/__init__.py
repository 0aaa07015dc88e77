"""What a run shows to people: console text, the HTML page, logs and the bug report."""
