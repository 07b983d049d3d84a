"""Training: fitting splats to a capture's photos."""
