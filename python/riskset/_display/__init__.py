"""Text, HTML and plots. Nothing is estimated here."""
