"""The Cox model and its companions: calls and their result objects."""
