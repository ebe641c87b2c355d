"""Running forward passes cheaply: the KV cache, packed attention and CUDA graphs."""
