"""The wheel, in Python for Windows."""

import ctypes
import json
import os
import signal
import subprocess
import sys
import time
import unittest
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import voicefit
from common import NARROW_VITS, enter_scratch, flags, read_wav

setUpModule = enter_scratch
TEXT = "It was a day."
STATUS_CONTROL_C_EXIT = 0xC000013A


def interrupted(words, metrics):
    """Runs a program in a console of its own, and presses Ctrl-C there after its first step."""
    kernel = ctypes.WinDLL("kernel32")
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
    with subprocess.Popen(words, creationflags=subprocess.CREATE_NO_WINDOW, **streams) as process:
        try:
            while not (metrics.exists() and "losses" in metrics.read_text()):
                assert process.poll() is None
                time.sleep(0.01)
            kernel.FreeConsole()
            assert kernel.AttachConsole(process.pid)
            kernel.SetConsoleCtrlHandler(None, True)  # so that this process ignores it
            assert kernel.GenerateConsoleCtrlEvent(signal.CTRL_C_EVENT, 0)
            return process.wait(60)
        finally:
            process.kill()
            kernel.FreeConsole()
            kernel.SetConsoleCtrlHandler(None, False)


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

    def test_ctrl_c_saves_a_run_of_python_and_of_the_command(self):
        program = f"import voicefit; voicefit.train('vits', 'list.txt', 'p', **{NARROW_VITS})"
        command = ["-m", "voicefit", "train", "vits", "list.txt", "--out=c", *flags(NARROW_VITS)]
        for run, words in {"p": ["-c", program], "c": command}.items():
            with self.subTest(run):
                status = interrupted([sys.executable, *words], Path(run, "metrics.jsonl"))
                self.assertEqual(status, STATUS_CONTROL_C_EXIT)
                last = json.loads(Path(run, "metrics.jsonl").read_text().splitlines()[-1])
                self.assertTrue(Path(run, f"checkpoints/step-{last['step']}.safetensors").exists())

    def test_a_change_to_the_environment_is_seen_and_an_error_raises(self):
        os.environ["VOICEFIT_DEVICE"] = "née"
        self.addCleanup(os.environ.update, VOICEFIT_DEVICE="cpu")
        with self.assertRaisesRegex(ValueError, "née"):
            voicefit.Voice("base.onnx")


if __name__ == "__main__":
    unittest.main()
