"""The jobs that come before any service: setting the NPU network, and writing an inventory of the live hosts."""
