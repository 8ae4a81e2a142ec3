"""Peak resident size: under a fixed budget, over a long run, and on a large dataset."""
