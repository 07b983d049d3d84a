"""Structure from motion: from photos and videos to a COLMAP capture.

In this package a "shot" is one input picture, a photo or a video frame, and a "link" is a verified image
pair.
"""
