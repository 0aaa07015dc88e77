"""The containers of replicas on a host, and the files that they start from."""
