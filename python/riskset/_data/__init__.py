"""From the caller's frames and arrays to the rows that a model is fitted to."""
