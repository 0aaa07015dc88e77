"""The Ascend driver and its tools."""
