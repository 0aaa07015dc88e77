"""The stand-ins for vllm-ascend and Ray."""
