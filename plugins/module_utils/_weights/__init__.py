"""A host's copy of a model."""
