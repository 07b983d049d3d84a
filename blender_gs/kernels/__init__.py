"""The mathematics that all back ends compile, and the contract between them and the pipeline."""
