"""Rivals and benchmarks. The product never imports them."""
