"""Proposing fills: the diffusion sampler, token healing, and three ways to find a fill's length."""
