"""The training photos: reading them, and evening out what differs between them."""
