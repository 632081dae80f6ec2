"""Networks, the model file and the devices that run them."""
