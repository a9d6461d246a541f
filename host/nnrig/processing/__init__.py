"""What happens to data before and after a model."""
