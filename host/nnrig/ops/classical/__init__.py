"""What classical machine learning needs beyond the layers of a neural network."""
