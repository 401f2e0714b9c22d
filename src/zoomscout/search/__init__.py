"""Algorithm 1, window geometry and merging. Knows no model and no file."""
