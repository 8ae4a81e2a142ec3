"""Has Coqui's code and voicefit speak from one folder, with random weights and greedy codes.

`agree` fails unless their sounds are the same: from a stored speaker, from reference clips, and
from voicefit's export of the folder. `speed` times them in turns, both loaded and warm.
"""

import argparse
import signal
import subprocess
import sys
import time
import wave
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from TTS.tts.configs.xtts_config import XttsArgs, XttsAudioConfig, XttsConfig
from TTS.tts.models.xtts import Xtts

from bench.common.clips import write_clips
from bench.common.coqui_speech import fold_weight_norms, parser_for, print_machine, set_up
from bench.common.process import run, tune_allocator, untuned
from bench.common.voicefit import set_flags
from bench.xtts.clips import read_without_ffmpeg
from bench.xtts.random_folder import write_folder

# Two of it are more than XTTS speaks at once.
TEXT = (
    "The road along the river was narrow, and we had walked for most of the morning "
    "before anybody thought to ask where the old mill might be."
)
SPEAKER = "Some One"
FULL_SCALE, HEADER_BYTES = 32768, 44
TOLERANCE = 2 / FULL_SCALE  # the file's own rounding is half of that

Speaker = tuple[Tensor, Tensor]


def load(folder: Path) -> Xtts:
    """Strictly, with the KV cache on and the weight norms folded."""
    config = XttsConfig()
    config.load_json(str(folder / "config.json"))
    model = Xtts(config)
    # Coqui allows these two only under the older names that the published file has for them.
    classes = [(c, f"{c.__module__}.{c.__name__}") for c in (XttsArgs, XttsAudioConfig)]
    with torch.serialization.safe_globals(classes):
        model.load_checkpoint(config, checkpoint_dir=folder, strict=True)
    fold_weight_norms(model)
    return model


def stored_speaker(folder: Path) -> Speaker:
    prefix, embedding = torch.load(folder / "speakers_xtts.pth")[SPEAKER].values()
    return prefix, embedding


def cloned_speaker(model: Xtts, clips: list[str]) -> Speaker:
    read_without_ffmpeg()
    config = model.config
    prefix, embedding = model.get_conditioning_latents(
        clips, config.max_ref_len, config.gpt_cond_len, config.gpt_cond_chunk_len
    )
    return prefix, embedding


def speak_in_coqui(model: Xtts, speaker: Speaker, codes: int, speed: float = 1) -> dict[str, Any]:
    penalty = model.config.repetition_penalty
    settings = {"do_sample": False, "repetition_penalty": penalty, "max_new_tokens": codes}
    return dict(model.inference(TEXT, "en", *speaker, speed=speed, **settings))


def speak_with_a_wrong_code(model: Xtts, speaker: Speaker, codes: int) -> dict[str, Any]:
    """The last code that has a latent is one too high."""
    generate = model.gpt.generate

    def miscount(**arguments: object) -> Tensor:
        drawn: Tensor = generate(**arguments).clone()
        drawn[0, -2] += 1
        return drawn

    model.gpt.generate = miscount
    spoken = speak_in_coqui(model, speaker, codes)
    del model.gpt.generate
    return spoken


def command_for(options: argparse.Namespace, voice: Path, text: str, *flags: str) -> list[str]:
    command = [options.voicefit, "speak", str(voice), text, "--variation=0", *flags]
    command += [f"--threads={options.threads}", f"--memory={options.memory}", "--no-spill"]
    return command + set_flags(f"max_new_tokens={options.codes}")


def speak_in_voicefit(options: argparse.Namespace, voice: Path, *flags: str) -> np.ndarray:
    out = options.folder / "speech.wav"
    run(command_for(options, voice, TEXT, "--force", f"--out={out}", *flags), quiet=True)
    with wave.open(str(out)) as sound:
        return np.frombuffer(sound.readframes(sound.getnframes()), np.int16) / FULL_SCALE


def largest_gap(spoken: dict[str, Any], ours: np.ndarray) -> float:
    theirs = spoken["wav"]
    return float(np.abs(theirs - ours).max()) if len(theirs) == len(ours) else float("inf")


def report(what: str, spoken: dict[str, Any], ours: np.ndarray) -> bool:
    gap = largest_gap(spoken, ours)
    print(f"{what}: {len(ours)} samples, at most {gap * FULL_SCALE:.2f} steps of 16 bits apart")
    return gap <= TOLERANCE


def agree(options: argparse.Namespace, published: Path) -> bool:
    """Voicefit shows no codes, but one wrong code is shown to change the sound."""
    model, stored = load(published), stored_speaker(published)
    ours = speak_in_voicefit(options, published, f"--speaker={SPEAKER}")
    results = [
        report("a stored speaker", speak_in_coqui(model, stored, options.codes), ours),
        not report("one wrong code", speak_with_a_wrong_code(model, stored, options.codes), ours),
    ]

    exported, clips = options.folder / "exported", options.folder / "clips"
    run([options.voicefit, "export", str(published), f"--out={exported}", "--force"], quiet=True)
    model = load(exported)
    spoken = speak_in_coqui(model, cloned_speaker(model, write_clips(clips)), options.codes, 0.9)
    ours = speak_in_voicefit(options, exported, f"--speaker={clips}", "--speed=0.9")
    return report("an export, from two clips, at speed 0.9", spoken, ours) and all(results)


def time_next_piece(voicefit: "subprocess.Popen[bytes]", size: int) -> tuple[float, float]:
    """Returns the seconds to its first sound and to its last. The process is stopped between."""
    assert voicefit.stdout
    began = time.perf_counter()
    voicefit.send_signal(signal.SIGCONT)
    head = voicefit.stdout.read(2)
    first = time.perf_counter() - began
    if len(head + voicefit.stdout.read(size - 2)) != size:
        sys.exit(f"This spoke for less long than Coqui's code: {voicefit.args!r}")
    voicefit.send_signal(signal.SIGSTOP)
    return first, time.perf_counter() - began


def compare_speed(options: argparse.Namespace, published: Path) -> None:
    model, stored = load(published), stored_speaker(published)
    spoken = speak_in_coqui(model, stored, options.codes)
    size, seconds = 2 * len(spoken["wav"]), len(spoken["wav"]) / model.args.output_sample_rate
    flags = [f"--speaker={SPEAKER}", "--out=-", f"--precision={options.precision}"]
    command = command_for(options, published, " ".join([TEXT] * (1 + options.rounds)), *flags)
    theirs, ours = [], []
    streams: dict[str, Any] = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, env=untuned(), **streams) as voicefit:
        try:
            time_next_piece(voicefit, HEADER_BYTES + size)
            for _ in range(options.rounds):
                began = time.perf_counter()
                speak_in_coqui(model, stored, options.codes)
                theirs.append(time.perf_counter() - began)
                ours.append(time_next_piece(voicefit, size))
        finally:
            voicefit.kill()
    first, whole = min(ours, key=lambda times: times[1])
    print_machine()
    print(f"{spoken['gpt_latents'].shape[1]} codes make {seconds:.1f} s of speech")
    print(f"PyTorch {min(theirs):.2f} s; voicefit {whole:.2f} s, with sound after {first:.2f} s")
    print(f"voicefit in {options.precision} is {min(theirs) / whole:.2f} times as fast")


def main() -> None:
    tune_allocator()
    parser = parser_for("bench.xtts.speech", __doc__, "bench.xtts.random_folder")
    parser.add_argument("--codes", type=int, default=200)
    parser.add_argument("--rounds", type=int, default=3)
    options = set_up(parser)
    published = options.published
    if not published.exists():
        write_folder(published, layers=30, width=1024)
    if options.check == "speed":
        compare_speed(options, published)
    elif not agree(options, published):
        sys.exit("voicefit and Coqui's code disagree.")


if __name__ == "__main__":
    main()
