"""What every learned model shares: the device, the training loop and model folders."""
