"""From the text of a formula to a design: syntax, terms, evaluation and coding."""
