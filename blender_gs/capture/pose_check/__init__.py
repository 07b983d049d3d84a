"""Checking, before a training, that a capture's poses and points fit its photos."""
