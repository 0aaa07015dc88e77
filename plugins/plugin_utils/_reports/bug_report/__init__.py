"""The file that bug_report.yml writes."""
