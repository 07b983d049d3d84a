"""Structure from motion: from photos and videos to a COLMAP capture."""
