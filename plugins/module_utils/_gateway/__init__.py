"""The HAProxy gateways on a host."""
