"""The wheel, in Python for Windows."""

import os
import subprocess
import sys
import unittest
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import voicefit
from common import NARROW_VITS, enter_scratch, read_wav

setUpModule = enter_scratch
TEXT = "It was a day."


class Wheel(unittest.TestCase):
    def test_a_voice_speaks_as_the_command_does(self):
        command = [sys.executable, "-m", "voicefit", "speak", "base.onnx", TEXT, "--out", "声.wav"]
        subprocess.run(command, check=True, capture_output=True)
        audio = voicefit.Voice("base.onnx").speak(TEXT)
        self.assertGreater(np.abs(audio).max(), 1e-3)
        np.testing.assert_allclose(audio * 32768, read_wav("声.wav"), atol=2)

    def test_voices_speak_in_separate_threads(self):
        with ThreadPoolExecutor(2) as pool:
            first, second = pool.map(lambda v: voicefit.Voice(v).speak(TEXT), ["base.onnx"] * 2)
        np.testing.assert_array_equal(first, second)

    def test_a_run_is_closed_once_it_returns(self):
        voicefit.train("vits", "list.txt", out=Path("训练"), steps=1, quiet=True, **NARROW_VITS)
        Path("训练").rename("moved")
        self.assertTrue(Path("moved/checkpoints/step-1.safetensors").exists())

    def test_a_change_to_the_environment_is_seen_and_an_error_raises(self):
        os.environ["VOICEFIT_DEVICE"] = "née"
        self.addCleanup(os.environ.update, VOICEFIT_DEVICE="cpu")
        with self.assertRaisesRegex(ValueError, "née"):
            voicefit.Voice("base.onnx")


if __name__ == "__main__":
    unittest.main()
