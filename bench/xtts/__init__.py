"""XTTS beside Coqui's own code."""
