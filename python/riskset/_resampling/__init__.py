"""Calls that repeat a model's whole procedure on other rows."""
