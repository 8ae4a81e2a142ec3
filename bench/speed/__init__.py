"""Time: a step beside PyTorch's, threads, ranks, and `prepare` beside librosa."""
