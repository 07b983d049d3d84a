"""Element kernels: each module declares those of the header with its name. See docs/developers/kernels.md."""
