"""What can be measured on a text."""
