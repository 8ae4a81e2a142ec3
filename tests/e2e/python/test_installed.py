"""What test_wheel.sh asks of an installed package, besides test_package.py."""

import contextlib
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time
import unittest
from pathlib import Path

import voicefit
from common import (
    NARROW_VITS,
    RATE,
    SHORT_CLONING,
    enter_scratch,
    flags,
    python,
    read_wav,
    status_bytes,
)

HERE = Path(__file__).resolve().parent
COMMAND = Path(sys.executable).with_name("voicefit")
NATIVE = Path(voicefit.__file__).parent / "native"
setUpModule = enter_scratch


def command(*words):
    subprocess.run([COMMAND, *words], check=True, capture_output=True)


def wait_for(process, condition):
    while not condition():
        assert process.poll() is None
        time.sleep(0.01)


@contextlib.contextmanager
def hub(*certificate):
    """A stand-in that has base.onnx as its English voice. Yields the variables that lead to it."""
    voices = Path("hub/rhasspy/piper-voices")
    voice = voices / "en/en_US/john/medium/en_US-john-medium.onnx"
    voice.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy("base.onnx", voice)
    shutil.copy("base.onnx.json", f"{voice}.json")
    (voices / "voices.json").write_text(json.dumps({voice.stem: {"num_speakers": 1}}))
    Path("mishaps").write_text("{}")
    addresses = Path("addresses")
    addresses.unlink(missing_ok=True)
    shutil.rmtree("home", ignore_errors=True)
    words = [sys.executable, HERE.parents[1] / "support/hub_server.py", *certificate]
    with subprocess.Popen(words, stderr=subprocess.DEVNULL) as server:
        try:
            wait_for(server, addresses.exists)
            kept = {name: os.environ[name] for name in ("PATH", "HF_HOME", "VOICEFIT_DEVICE")}
            yield {**kept, "HF_ENDPOINT": json.loads(addresses.read_text())["hub"]}
        finally:
            server.kill()


class Installed(unittest.TestCase):
    def check_same(self, a, b):
        self.assertTrue(Path(a).read_bytes() == Path(b).read_bytes(), f"{a} and {b} differ")

    def test_python_and_the_command_train_clone_and_speak_alike(self):
        command("train", "vits", "list.txt", "--out=trained", "--steps=1", *flags(NARROW_VITS))
        command("export", "trained", "--out=trained.onnx")
        self.check_same("trained.onnx", "base.onnx")

        voicefit.clone("list.txt", out="ours", init="base.onnx", quiet=True, **SHORT_CLONING)
        command("clone", "list.txt", "--out=theirs", "--init=base.onnx", *flags(SHORT_CLONING))
        self.check_same("ours/voice.onnx", "theirs/voice.onnx")

        voicefit.speak("ours", "It costs $12.", out="ours.wav", threads=1, quiet=True)
        command("speak", "theirs", "It costs $12.", "--out=theirs.wav", "--threads=1")
        self.check_same("ours.wav", "theirs.wav")
        self.assertGreater(Path("ours.wav").stat().st_size, 5000)
        self.assertEqual(subprocess.run([COMMAND, "speak"], capture_output=True).returncode, 2)

    def test_the_other_commands_give_their_results(self):
        said = []
        small = {"config": "tiny", "batch_size": 2, "threads": 1, "on_message": said.append}
        clips = voicefit.prepare("list.txt", "clips", no_trim=True, rate=22050, quiet=True)
        run = voicefit.train("glowtts", clips, "g", steps=1, profile=True, quiet=True, **small)
        self.assertTrue(any("GFLOP/s" in line for line in said))
        self.assertEqual(len(list(voicefit.mels(run, clips, "m", quiet=True).glob("*.npy"))), 4)
        self.assertEqual(voicefit.speak(run, b"caf\xe9", encoding="latin1", quiet=True)[1], RATE)

        case = HERE.parents[1] / "reference/hifigan-small"
        options = {"config": case / "config.json", "threads": 1, "quiet": True}
        steps = voicefit.replay("hifigan", case / "batch.safetensors", steps=2, **options)
        self.assertEqual([metrics["step"] for metrics in steps], [1, 2])

    def test_a_run_on_an_array_resumes(self):
        options = {"config": "tiny", "batch_size": 1, "threads": 1, "quiet": True}
        options["set"] = {"upsample_initial_channel": 16, "resblock_kernel_sizes": [3, 5]}
        options["set"]["resblock_dilation_sizes"] = [[1, 2], [2, 6]]
        for steps in 1, 2:
            voicefit.train("hifigan", (read_wav("d/0.wav"), RATE), "h", steps=steps, **options)
        self.assertTrue(Path("h/checkpoints/step-2.safetensors").exists())

    def test_a_thousand_sentences_add_no_memory(self):
        words = "a red fox saw the 27 old green birds, and ran home".split()  # noqa: SIM905

        def speak(numbers):
            for i in numbers:
                text = " ".join(words[: 1 + i % len(words)]) + f" {i}."
                self.assertTrue(len(next(voice.stream(text)) if i % 3 else voice.speak(text)))
            return status_bytes("RssAnon")

        with voicefit.Voice("base.onnx", threads=1) as voice:
            warm = speak(range(1000, 1100))
            self.assertLess(speak(range(1000)) - warm, 2**19)

    def test_closed_voices_leave_no_memory_and_no_thread(self):
        def reopen(times):
            for _ in range(times):
                voicefit.Voice("base.onnx", threads=2).speak("Hello.")
            return status_bytes("RssAnon")

        warm = reopen(5)
        self.assertLess(reopen(30) - warm, 2**20)
        self.assertLess(status_bytes("Threads") // 1024, 10)

    def test_other_threads_run_during_a_call(self):
        result = python("""
            import sys, threading
            sys.setswitchinterval(1000)  # so only a release of the lock lets another thread in
            voice, text = voicefit.Voice("base.onnx", threads=1), "Hello. " * 20
            speaker = threading.Thread(target=voice.speak, args=(text,))
            speaker.start()
            turns = 0
            while speaker.is_alive():
                speaker.join(0.0001)
                turns += 1
            print(turns)""")
        self.assertGreater(int(result.stdout), 100, result.stderr)

    def test_sigint_saves_a_run_of_python_and_of_the_command(self):
        program = f"import voicefit; voicefit.train('vits', 'list.txt', 'p', **{NARROW_VITS})"
        for run, words in {
            "p": [sys.executable, "-c", program],
            "c": [COMMAND, "train", "vits", "list.txt", "--out=c", *flags(NARROW_VITS)],
        }.items():
            with subprocess.Popen(
                words,
                stderr=subprocess.DEVNULL,
                preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
            ) as process:
                metrics = Path(run, "metrics.jsonl")
                wait_for(process, lambda m=metrics: m.exists() and "losses" in m.read_text())
                process.send_signal(signal.SIGINT)
            self.assertEqual(process.returncode, -signal.SIGINT)
            last = [json.loads(line) for line in metrics.read_text().splitlines()][-1]
            self.assertTrue(Path(run, f"checkpoints/step-{last['step']}.safetensors").exists())

    def test_a_fork_during_a_call_is_refused_by_name(self):
        result = python(f"""
            import os
            def fork(progress):
                if not os.fork():
                    try:
                        voicefit.text("glowtts", "Hello.")
                    except voicefit.Error as error:
                        print(error, flush=True)
                    os._exit(0)
                os.wait()
                return False
            voicefit.train("vits", "list.txt", "f", steps=9, on_progress=fork, **{NARROW_VITS})""")
        self.assertIn("forked during a call", result.stdout, result.stderr)


@unittest.skipUnless(os.environ.get("VOICEFIT_TEST_CERTIFICATES"), "it writes to /etc")
class BareRoot(unittest.TestCase):
    def test_certificates_are_the_distributions_or_else_the_wheels(self):
        folder = Path(os.environ["VOICEFIT_TEST_CERTIFICATES"])
        bundled = NATIVE / "certificates.pem"
        self.assertGreater(bundled.read_text().count("BEGIN CERTIFICATE"), 100)
        with hub(folder / "pem") as variables:

            def failure():
                shutil.rmtree("home", ignore_errors=True)
                name = "hf:rhasspy/piper-voices/voices.json"
                python(f"voicefit.Voice({name!r})", env=variables)
                return not list(Path("home").glob("**/voices.json"))

            self.assertTrue(failure())
            for place in (
                "/etc/ssl/certs/ca-certificates.crt",
                "/etc/pki/tls/certs/ca-bundle.crt",
                "/etc/ssl/ca-bundle.pem",
                bundled,
            ):
                Path(place).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(folder / "ca", place)
                self.assertFalse(failure(), place)
                Path(place).unlink()

    def test_it_carries_whisper_the_gpu_modules_and_the_licences(self):
        subprocess.run([NATIVE / "whisper/bin/whisper-cli", "-h"], check=True, capture_output=True)
        for module in "cuda", "opencl":
            path = NATIVE / f"libvoicefit-{module}.so"
            self.assertEqual(python(f"import ctypes; ctypes.CDLL({str(path)!r})").stderr, "")
        (licences,) = NATIVE.parents[1].glob("voicefit-*.dist-info/licenses/bundled")
        for name, words in {
            "GPL-3": "GNU GENERAL PUBLIC LICENSE",
            "LGPL-2": "GNU LIBRARY GENERAL PUBLIC LICENSE",
            "LGPL-2.1": "GNU LESSER GENERAL PUBLIC LICENSE",
            "Apache-2.0": "Apache License",
            "gcc-12.txt": "GCC RUNTIME LIBRARY EXCEPTION",
            "ca-certificates.txt": "Mozilla Public License Version 2.0",
            "nvidia-cuda.txt": "libdevice",
        }.items():
            self.assertIn(words, (licences / name).read_text(), name)
        listed = (licences / "README.txt").read_text()
        self.assertRegex(listed, r"espeak-ng \S+: GPL-3")
        parts = re.findall(r"^(\S+) \S+: .+\n    https://", listed, re.MULTILINE)
        self.assertGreater(len(parts), len(list(NATIVE.parents[1].glob("voicefit.libs/*"))))
        for part in parts:
            self.assertIn("copyright", (licences / f"{part}.txt").read_text().lower(), part)


if __name__ == "__main__":
    unittest.main()
