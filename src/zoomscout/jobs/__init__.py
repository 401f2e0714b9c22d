"""A job of many inputs: its pieces searched, here or on a cluster, and put together."""
