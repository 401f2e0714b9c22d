"""AZ-Net (Lu, Javidi and Lazebnik, arXiv 1512.07711): adjacency and zoom prediction."""
