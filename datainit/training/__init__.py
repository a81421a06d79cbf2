"""The training loop, for CPU, CUDA and MPS."""
