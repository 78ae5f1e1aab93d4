"""Control beyond a plain prompt: steering, edits, the user's own words, and checks."""
