"""The rivals of the paper's two tables, each a `TextGenerator`. See docs/rivals.md."""
