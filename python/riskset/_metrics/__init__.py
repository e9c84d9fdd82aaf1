"""Measures of how well a model or a score predicts."""
