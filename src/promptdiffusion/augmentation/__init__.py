"""Growing a labelled table, and measuring the gain."""
