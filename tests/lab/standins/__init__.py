"""Stand-ins for the programs that need an NPU. They run on nodes and in containers, on the standard library alone."""
