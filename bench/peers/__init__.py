"""The same work in PyTorch or librosa, as the baselines of bench.speed."""
