"""Tables of any format: reading them, finding their texts and labels, and writing them back."""
