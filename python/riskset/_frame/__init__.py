"""From a call to the rows, response and design that the engine is given."""
