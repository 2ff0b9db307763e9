"""Using a saved model on other files."""
