"""Many models in one call, here or on an executor."""
