"""C kernels and their typed binding."""
