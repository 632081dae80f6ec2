"""From labelled images to a trained PyTorch classifier and one HTML report."""
