"""Images in: each gives `size` and `read(region, size)`."""
