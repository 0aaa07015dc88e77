"""What runs on the hosts, and the plan beside it."""
