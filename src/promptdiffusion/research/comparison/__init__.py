"""Every system of the paper's two tables, trained, sampled and scored on equal terms."""
