"""From sources to packed datasets. No torch."""
