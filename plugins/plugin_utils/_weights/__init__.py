"""Brings a model's weights to the hosts that lack them."""
