"""What all kernels share: buffers, UTF-8, strings and numbers."""
