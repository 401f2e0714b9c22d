"""Results out, and back in."""
