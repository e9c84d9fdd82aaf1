"""What all models share: the estimate, prediction, curves and the saved file."""
