"""The quality of the default recipe over many kinds of capture. Run it as `python -m benchmarks.suite`."""
