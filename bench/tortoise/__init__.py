"""Tortoise's whole synthesis, beside the original's code in coqui-tts."""
