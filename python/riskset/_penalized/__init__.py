"""Elastic-net paths and their cross-validation."""
