"""The training loop, its losses, self-training and checkpoints."""
