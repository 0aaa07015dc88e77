"""The one way from what is wanted to what is done. `reconcile.py` has the whole way."""
