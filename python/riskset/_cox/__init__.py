"""The unpenalised Cox model."""
