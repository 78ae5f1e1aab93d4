"""Rewriting a user's text. Start at `editor.py`."""
