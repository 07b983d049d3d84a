"""The portable back end: any GPU, through WebGPU."""
