"""Commands, files, sockets and locks of a host, and the requests that it answers."""
