"""What a sentence costs a loaded voice from Python, as a ratio to the same from C."""

import argparse
import os
import statistics
import subprocess
import time

import voicefit

SENTENCES = (
    "Good morning.",
    "The birch canoe slid on the smooth planks, and the boy was there when the sun rose.",
)
REST_SECONDS = 0.03  # for the other side's threads to stop spinning


def in_c(program: "subprocess.Popen[str]", text: str) -> tuple[float, int]:
    assert program.stdin and program.stdout
    time.sleep(REST_SECONDS)
    print(text, file=program.stdin, flush=True)
    seconds, samples = program.stdout.readline().split()
    return float(seconds), int(samples)


def in_python(voice: voicefit.Voice, text: str) -> tuple[float, int]:
    time.sleep(REST_SECONDS)
    began = time.perf_counter()
    audio = voice.speak(text)
    return time.perf_counter() - began, len(audio)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", help="time_sentences")
    parser.add_argument("--voice", default="piper:en_US-ljspeech-medium")
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--rounds", type=int, default=30)
    args = parser.parse_args()

    voice = voicefit.Voice(args.voice, threads=args.threads)
    words = [args.program, args.voice, str(args.threads)]
    with subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as c:
        in_c(c, "The first."), in_python(voice, "The first.")
        print("speech, s   C, ms   Python, ms   median ratio")
        for text in SENTENCES:
            pairs = [(in_c(c, text), in_python(voice, text)) for _ in range(args.rounds)]
            (samples,) = {count for pair in pairs for _, count in pair}
            c_ms, python_ms = (
                1e3 * statistics.median(p[side][0] for p in pairs) for side in (0, 1)
            )
            ratio = statistics.median(python[0] / native[0] for native, python in pairs)
            print(f"{samples / voice.sample_rate:9.1f} {c_ms:7.1f} {python_ms:12.1f} {ratio:14.3f}")


if __name__ == "__main__":
    main()
