"""Rewriting, filling gaps and steering, with the default model."""
