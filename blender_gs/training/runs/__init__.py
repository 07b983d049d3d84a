"""A run: a training in its folder.

This package locks the folder, saves into it, and recovers after faults.
"""
