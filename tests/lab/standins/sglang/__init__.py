"""Stand-ins for SGLang 1.0.1 on Ascend and for its router 0.3.2."""
