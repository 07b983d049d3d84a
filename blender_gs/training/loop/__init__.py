"""What the trainer holds, and what it does between steps."""
