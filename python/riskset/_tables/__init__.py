"""Frames, matrices and columns of any library, read as a few kinds of value."""
