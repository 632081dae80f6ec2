"""How a step is run: device, precision, memory layout, graphs, compilation and ranks."""
