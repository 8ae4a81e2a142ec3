"""The Python package, wherever it is imported from. These take a few seconds together."""

import _thread
import contextlib
import copy
import inspect
import io
import json
import os
import re
import signal
import subprocess
import sys
import threading
import unittest
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import voicefit
from common import NARROW_VITS, RATE, enter_scratch, python, read_wav

setUpModule = enter_scratch
on_linux = unittest.skipUnless(sys.platform == "linux", "it needs fork, a pty or /proc")
TEXT = "Good day. It is late."


def command(*words):
    words = [sys.executable, "-m", "voicefit", *words]
    return subprocess.run(words, capture_output=True, text=True, check=True).stdout


def train(out, **keywords):
    return voicefit.train("vits", "list.txt", out=out, quiet=True, **NARROW_VITS, **keywords)


def saved_steps(run):
    return {int(path.stem[5:]) for path in Path(run, "checkpoints").glob("step-*.safetensors")}


def same(a, b):
    np.testing.assert_array_equal(a, b)


class Commands(unittest.TestCase):
    def test_every_command_is_a_function_and_every_flag_a_keyword(self):
        program = Path(voicefit.__file__).parent / "native" / "voicefit"

        def entries(pattern, *words):
            text = subprocess.check_output([program, *words, "--help"], text=True)
            return re.findall(pattern, text, re.MULTILINE)

        names = entries(r"^  (?!voicefit)([a-z]+) ")
        self.assertIn("devices", names)
        for name in names:
            function = getattr(voicefit, name)
            keywords = {key.rstrip("_") for key in inspect.signature(function).parameters}
            flags = {flag.replace("-", "_") for flag in entries(r"^  --([a-z-]+)", name)}
            self.assertTrue(flags and flags <= keywords, flags - keywords)
            self.assertIn("quiet:", function.__doc__)

    def test_results_are_the_programs(self):
        self.assertEqual(command("--version").split(), ["voicefit", voicefit.__version__])
        audit = voicefit.check("list.txt", quiet=True)
        self.assertEqual(audit, json.loads(command("check", "list.txt", "--json")))
        clips = voicefit.check(Path("list.txt"), list=True, quiet=True)
        self.assertEqual([Path(clip.path).name for clip in clips], [f"{i}.wav" for i in range(4)])
        self.assertAlmostEqual(clips[0].seconds, 1.8, 3)
        spelling = voicefit.text("glowtts", "Café, $2.", quiet=True)
        text, ids = command("text", "glowtts", "Café, $2.").splitlines()
        self.assertEqual(spelling, (text, [int(word) for word in ids.split()]))
        (cpu,) = voicefit.devices(device="cpu")
        self.assertTrue(cpu.id == "cpu" and cpu.memory > cpu.free > 0 and not cpu.is_gpu)

    def test_a_rate_may_be_a_whole_float(self):
        audit = voicefit.check((read_wav("d/0.wav"), float(RATE)), quiet=True)
        self.assertEqual(audit["clips"], 1)

    def test_a_refusal_has_the_plan(self):
        with self.assertRaisesRegex(voicefit.DoesNotFit, "minimum budget") as refusal:
            voicefit.plan("vits", "list.txt", memory=2**20, quiet=True, **NARROW_VITS)
        self.assertEqual(refusal.exception.plan["budget"], 2**20)
        self.assertGreater(refusal.exception.plan["minimum"], 2**20)

    def test_arrays_stand_for_files(self):
        options = {"config": "tiny", "set": ["upsample_initial_channel=16"], "quiet": True}
        samples = np.array(read_wav("d/0.wav"))
        run = voicefit.train("hifigan", "d", "v", steps=1, batch_size=1, threads=1, **options)
        voicefit.vocode(run, "d/0.wav", out="v.wav", quiet=True)
        for array in samples, samples / 32768, np.stack([samples, samples]):
            audio = voicefit.vocode(run, (array, RATE), quiet=True)
            self.assertEqual((audio.sample_rate, audio.samples.dtype), (RATE, np.float32))
            same(audio.samples * 32768, read_wav("v.wav"))
        mel = np.linspace(-9, 0, 80 * 7).reshape(7, 80).T
        np.save("mel.npy", np.ascontiguousarray(mel, np.float32))
        same(*(voicefit.vocode(run, each, quiet=True).samples for each in (mel, "mel.npy")))

    def test_bad_arguments_raise(self):
        samples = np.zeros(100)
        for call in (
            lambda: voicefit.check(None),
            lambda: voicefit.check(""),
            lambda: voicefit.check("absent"),
            lambda: voicefit.check("list.txt\0"),
            lambda: voicefit.check(samples),
            lambda: voicefit.check((samples, 0)),
            lambda: voicefit.check((samples, "fast")),
            lambda: voicefit.check((samples, 22050.5)),
            lambda: voicefit.check((samples, float("nan"))),
            lambda: voicefit.check((samples[:0], RATE)),
            lambda: voicefit.check((samples.reshape(2, 5, 10), RATE)),
            lambda: voicefit.check((samples.astype(complex), RATE)),
            lambda: voicefit.check(([[1.0], [1.0, 2.0]], RATE)),
            lambda: voicefit.check("list.txt", list="yes"),
            lambda: voicefit.text("glowtts", 3),
            lambda: voicefit.text("glowtts", "\ud800"),
            lambda: voicefit.text("glowtts", "a", set={"a": object()}),
            lambda: voicefit.text("glowtts", "a", set=[None]),
            lambda: voicefit.text("glowtts", "a", on_message=1),
            lambda: voicefit.export("base", None),
            lambda: voicefit.Voice(7),
            lambda: voicefit.Voice("d/0.wav"),
            *(
                lambda value=value: train("bad", steps=value)
                for value in (-1, 0, 1.5, 10**400, float("nan"), True, False, [1], "1\0", "")
            ),
            *(
                lambda value=value: train("bad", memory=value)
                for value in (-1, 0, 10**400, float("inf"), "4", {})
            ),
        ):
            with self.subTest(inspect.getsource(call)), warnings.catch_warnings():
                warnings.simplefilter("ignore")  # an old NumPy's, of ragged arrays
                self.assertRaises(voicefit.BadInput, call)
        self.assertRaises(TypeError, train, "bad", epochs=3)
        self.assertRaisesRegex(voicefit.BadType, "folder", voicefit.check, ("d/0.wav", "d/1.wav"))
        self.assertFalse(Path("bad").exists())


class Stopping(unittest.TestCase):
    def at_step(self, step, action):
        def on_progress(progress):
            self.assertIs(threading.current_thread(), threading.main_thread())
            return action() if (progress.event, progress.done) == ("step", step) else None

        return {"steps": 10**6, "on_progress": on_progress}

    def test_a_callback_may_stop_or_raise_and_the_run_is_saved(self):
        train("run", **self.at_step(1, lambda: False))
        self.assertEqual(max(saved_steps("run")), 1)
        with self.assertRaises(ZeroDivisionError):
            train("run", **self.at_step(2, lambda: 1 / 0))
        self.assertEqual(max(saved_steps("run")), 2)

    def test_ctrl_c_saves_the_run(self):
        signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
        ctrl_c = threading.Timer(0, _thread.interrupt_main)
        with self.assertRaises(KeyboardInterrupt):
            train("interrupted", **self.at_step(1, ctrl_c.start))
        self.assertGreaterEqual(max(saved_steps("interrupted")), 1)
        self.assertEqual([t for t in threading.enumerate() if t.name == "voicefit"], [])

    def test_the_interpreter_exits_during_a_run_and_a_stream(self):
        result = python(f"""
            import threading
            began = threading.Event()
            options = dict({NARROW_VITS}, steps=10**6, quiet=True)
            options["on_progress"] = lambda p: began.set() if p.event == "step" else None
            arguments = ("vits", "list.txt", "left")
            threading.Thread(None, voicefit.train, None, arguments, options, daemon=True).start()
            began.wait()
            stream = voicefit.Voice("base.onnx").stream("Good day. " * 1000)
            next(stream)""")
        self.assertEqual(result.returncode, 0, result.stderr)
        self.assertGreaterEqual(max(saved_steps("left")), 1)

    def test_progress_is_a_bar_in_a_terminal_and_lines_elsewhere(self):
        class Terminal(io.StringIO):
            def isatty(self):
                return True

        for steps, stream in enumerate((Terminal(), io.StringIO()), 1):
            with contextlib.redirect_stderr(stream):
                voicefit.train("vits", "list.txt", out="shown", steps=steps, **NARROW_VITS)
            self.assertIn("voicefit: ", stream.getvalue())
            self.assertIn(f"step {steps}/{steps}", stream.getvalue())
            self.assertEqual("\r[#####" in stream.getvalue(), stream.isatty())


class LoadedVoice(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.voice = voicefit.Voice("base.onnx", threads=2, quiet=True)
        cls.audio = cls.voice.speak(TEXT)
        cls.addClassCleanup(cls.voice.close)

    def test_it_speaks_as_the_command_does(self):
        self.assertEqual((self.audio.dtype, self.audio.ndim), (np.float32, 1))
        self.assertEqual(self.voice.sample_rate, RATE)
        options = {"speed": 1.5, "variation": 0.5, "seed": 3}
        voicefit.speak("base.onnx", TEXT, "a.wav", threads=2, quiet=True, **options)
        other = self.voice.speak(TEXT, **options)
        same(np.clip(np.trunc(other * 32768), -32768, 32767), read_wav("a.wav"))
        self.assertLess(len(other), len(self.audio))
        same(self.voice.speak(TEXT), self.audio)

    def test_streams_may_be_interleaved_and_abandoned(self):
        endless, whole = self.voice.stream("Hello. " * 10**5), self.voice.stream(TEXT)
        first = next(whole)
        next(endless)
        same(self.voice.speak(TEXT), self.audio)
        self.assertLess(len(first), len(self.audio))
        same(np.concatenate([first, *whole]), self.audio)
        del endless
        same(self.voice.speak(TEXT), self.audio)

    def test_a_failure_leaves_it_usable(self):
        for text in None, "", " ", "a\0b", "\udc80", b"\xff", ["a"]:
            self.assertRaises(voicefit.BadInput, self.voice.speak, text)
            self.assertRaises(voicefit.BadInput, lambda t=text: list(self.voice.stream(t)))
        for keywords in {"speed": 0}, {"speaker": "nobody"}, {"seed": -1}, {"allow": "all"}:
            self.assertRaises(voicefit.BadInput, self.voice.speak, TEXT, **keywords)
        self.assertRaises(TypeError, copy.copy, self.voice)
        same(self.voice.speak(TEXT), self.audio)

    def test_threads_share_a_voice_or_have_their_own(self):
        def own(_):
            with voicefit.Voice("base.onnx", threads=2, memory="min", quiet=True) as voice:
                return voice.speak(TEXT)

        with ThreadPoolExecutor(4) as pool:
            for audio in [*pool.map(self.voice.speak, [TEXT] * 4), *pool.map(own, range(3))]:
                same(audio, self.audio)

    def test_closing_ends_speech_and_later_calls_raise(self):
        began = threading.Event()
        voice = voicefit.Voice("base.onnx", quiet=True, on_progress=lambda _: began.set())
        stream = voice.stream(TEXT)
        with ThreadPoolExecutor(1) as pool:
            endless = pool.submit(voice.speak, "Hello. " * 10**5)
            began.wait()
            voice.close()
            self.assertRaisesRegex(voicefit.Error, "stopped", endless.result)
        voice.close()
        self.assertRaisesRegex(voicefit.BadInput, "closed", voice.speak, TEXT)
        self.assertRaisesRegex(voicefit.BadInput, "closed", list, stream)

    @on_linux
    def test_a_forked_process_opens_its_own(self):
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", DeprecationWarning)  # of forking with threads
            child = os.fork()
        if not child:
            try:
                self.assertRaisesRegex(voicefit.BadInput, "forked", self.voice.speak, TEXT)
                self.voice.close()
                same(voicefit.Voice("base.onnx", threads=2, quiet=True).speak(TEXT), self.audio)
                os._exit(0)
            finally:
                os._exit(1)
        self.assertEqual(os.waitpid(child, 0)[1], 0)
        same(self.voice.speak(TEXT), self.audio)


@on_linux
class Budgets(unittest.TestCase):
    def check_growth(self, work):
        """Of a new interpreter that holds far more than the budget, from before the first call."""
        result = python(f"""
            import numpy, sys
            sys.path.append({str(Path(__file__).resolve().parent)!r})
            from common import NARROW_VITS, status_bytes
            ballast, budgets = numpy.ones(2**24), []
            options = dict(memory="min", quiet=True, on_progress=lambda p: budgets.append(p.budget))
            before = status_bytes("VmRSS")
            {work}
            print(status_bytes("VmHWM") - before, budgets[-1])""")
        self.assertEqual(result.returncode, 0, result.stderr)
        growth, budget = map(int, result.stdout.split())
        self.assertTrue(budget / 4 < growth <= budget < 2**27, (growth, budget))

    def test_training_keeps_its_budget(self):
        self.check_growth(
            'voicefit.train("vits", "list.txt", "b", steps=2, **NARROW_VITS, **options)'
        )

    def test_a_stream_keeps_its_budget(self):
        self.check_growth('sum(map(len, voicefit.Voice("base", **options).stream("A day. " * 9)))')


if __name__ == "__main__":
    unittest.main()
