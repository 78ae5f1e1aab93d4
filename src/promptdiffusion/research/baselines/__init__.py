"""The systems that the paper compares itself with or discusses, each a `TextGenerator`. See docs/rivals.md."""
