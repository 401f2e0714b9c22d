"""Side-by-side timing and accuracy. Run `python -m benchmarks --help` from the checkout."""
