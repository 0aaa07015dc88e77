"""The stand-in for FastDeploy as it was in August 2025, if it had a worker for Ascend."""
