"""Asks a running engine questions and puts it under load: for the gate, evaluate.yml and benchmark.yml."""
