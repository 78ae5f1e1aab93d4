"""Requests and the prompts made from them."""
