"""Has Coqui's Tortoise and voicefit speak from the same files, of full size and random weights.

`agree` fails unless they give the same greedy codes, ranking and sound, with voicefit's export as
the GPT. `speed` times them in turns, once each has opened its files. PyTorch is warm and has all
its networks loaded, while voicefit reads each when it is due.
"""

import argparse
import logging
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any
from unittest import mock

import soundfile
import torch
from safetensors.torch import load_file, save_file
from torch import Tensor
from transformers.modeling_utils import no_init_weights
from TTS.tts.configs.tortoise_config import TortoiseConfig
from TTS.tts.models.tortoise import Tortoise

from bench.common.clips import write_clips
from bench.common.coqui_speech import fold_weight_norms, parser_for, print_machine, set_up
from bench.common.process import run, tune_allocator, untuned
from bench.common.voicefit import set_flags
from bench.tortoise import networks

TEXT = "The road along the river was narrow, and we had walked for most of the morning."
TOLERANCE = 1e-3  # of a tensor's norm
MORE_THAN_A_PIPE_HOLDS = b" " * (1 << 17)

Voice = tuple[Tensor, Tensor]


def load(folder: Path) -> Tortoise:
    """With the KV cache on and the weight norms folded."""
    config = TortoiseConfig()
    with no_init_weights():
        model = Tortoise(config)
    # Coqui lets any tensor of the GPT be absent.
    model.autoregressive.load_state_dict(torch.load(folder / networks.GPT, weights_only=True))
    model.load_checkpoint(config, folder, eval=True, strict=True)
    fold_weight_norms(model)
    return model


@contextmanager
def calls_of(owner: object, name: str) -> Iterator[list[tuple[tuple[Any, ...], Any]]]:
    """Gathers the arguments and the result of each call."""
    function: Callable[..., Any] = getattr(owner, name)
    calls = []

    def spy(*arguments: object, **keywords: object) -> object:
        result = function(*arguments, **keywords)
        calls.append((arguments, result.clone()))
        return result

    with mock.patch.object(owner, name, spy):
        yield calls


def settings_for(candidates: int, codes: int, steps: int) -> dict[str, int]:
    names = "num_autoregressive_samples", "max_mel_tokens", "diffusion_iterations"
    return dict(zip(names, (candidates, codes, steps), strict=True))


def speak_in_coqui(model: Tortoise, voice: Voice, settings: dict[str, int]) -> Tensor:
    model.autoregressive_batch_size = settings["num_autoregressive_samples"]
    fixed = {"sampler": "p", "half": False, "verbose": False, "use_deterministic_seed": 1}
    with torch.inference_mode():
        spoken = model.inference(TEXT, conditioning_latents=voice, **fixed, **settings)
    sound: Tensor = spoken["wav"].flatten()
    return sound


def flags_for(options: argparse.Namespace, settings: dict[str, int]) -> list[str]:
    flags = [f"--models={options.published}", f"--threads={options.threads}", "--force"]
    flags += [f"--memory={options.memory}"]
    return flags + set_flags(*(f"synthesis.{key}={value}" for key, value in settings.items()))


def report(what: str, theirs: Tensor, ours: Tensor, tolerance: float = TOLERANCE) -> bool:
    theirs, ours = theirs.flatten().float(), ours.flatten().float()
    gap = float((theirs - ours).norm() / theirs.norm()) if len(theirs) == len(ours) else 1
    print(f"{what}: {len(ours)} numbers, {gap:.1e} of their norm apart")
    return gap <= tolerance


def record(model: Tortoise, voice: Voice, settings: dict[str, int]) -> dict[str, Tensor]:
    """Every random draw of one synthesis, and its results, under the names of `replay`."""
    with (
        calls_of(torch, "randn") as starts,
        calls_of(torch, "randn_like") as steps,
        calls_of(model.autoregressive, "inference_speech") as sampled,
        calls_of(model.clvp, "forward") as ranked,
        calls_of(model.vocoder, "inference") as vocoded,
    ):
        audio = speak_in_coqui(model, voice, settings)
    return {
        "text": torch.tensor(model.tokenizer.encode(TEXT)),
        "diffusion_noise": torch.cat([noise for _, noise in [starts[0], *steps[:-1]]]),
        "vocoder_noise": starts[-1][1][0],
        "candidates": sampled[0][1],
        "clvp_scores": ranked[0][1],
        "mel": vocoded[0][0][0],
        "audio": audio,
    }


def replay(
    options: argparse.Namespace, gpt: Path, batch: dict[str, Tensor], settings: dict[str, int]
) -> dict[str, Tensor]:
    stored, out = options.folder / "batch.safetensors", options.folder / "result.safetensors"
    save_file({name: tensor.contiguous() for name, tensor in batch.items()}, stored)
    command = [options.voicefit, "replay", "tortoise", str(stored), "--steps=0", f"--init={gpt}"]
    run([*command, f"--out={out}", *flags_for(options, settings)], quiet=True)
    return {name.removeprefix("out/"): tensor for name, tensor in load_file(out).items()}


def clone(model: Tortoise, clips: list[str]) -> tuple[Voice, dict[str, Tensor]]:
    """Also returns the mels that the voice was made of."""
    sounds = [[torch.from_numpy(soundfile.read(clip, dtype="float32")[0])[None]] for clip in clips]
    with (
        calls_of(model.autoregressive, "get_conditioning") as for_gpt,
        calls_of(model.diffusion, "get_conditioning") as for_diffusion,
    ):
        voice = model.get_conditioning_latents(sounds, original_tortoise=True)
    mels = {"voice_mels": for_gpt[0][0][0][0], "diffusion_voice_mels": for_diffusion[0][0][0][0]}
    return voice, mels


def draw_voice(model: Tortoise) -> tuple[Voice, Tensor]:
    """Also returns the noise that it was made of."""
    with calls_of(torch, "randn") as draws:
        voice = model.get_random_conditioning_latents()
    return voice, torch.cat([noise[0] for _, noise in draws[-2:]])


def speak_in_voicefit(
    options: argparse.Namespace, speaker: Path, settings: dict[str, int]
) -> tuple[Tensor, float]:
    """Returns the sound, and the seconds from when voicefit began to read the text."""
    out = options.folder / "speech.wav"
    command = [options.voicefit, "speak", str(options.published), "-", f"--out={out}"]
    command += [f"--speaker={speaker}", f"--precision={options.precision}"]
    command += flags_for(options, settings)
    streams: dict[str, Any] = {"stdin": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, bufsize=0, env=untuned(), **streams) as voicefit:
        assert voicefit.stdin
        with suppress(BrokenPipeError):
            voicefit.stdin.write(MORE_THAN_A_PIPE_HOLDS)
        began = time.perf_counter()
        messages = voicefit.communicate(TEXT.encode())[1]
    seconds = time.perf_counter() - began
    if voicefit.returncode:
        sys.exit(messages.decode())
    return torch.from_numpy(soundfile.read(out)[0]), seconds


def export(options: argparse.Namespace) -> Path:
    """A folder like the published one, whose GPT voicefit has written."""
    folder: Path = options.folder / "exported"
    folder.mkdir(exist_ok=True)
    for file in options.published.iterdir():
        if file.name != networks.GPT and not (folder / file.name).exists():
            (folder / file.name).symlink_to(file.absolute())
    out = f"--out={folder / networks.GPT}"
    run([options.voicefit, "export", str(options.published), out, "--force"], quiet=True)
    return folder


def agree(options: argparse.Namespace) -> bool:
    exported, clips = export(options), options.folder / "clips"
    model, gpt = load(exported), options.published / networks.GPT

    voice, mels = clone(model, write_clips(clips))
    greedy = settings_for(1, options.codes, options.steps) | {"top_k": 1}
    theirs = record(model, voice, greedy)
    batch = {name: theirs[name] for name in ("text", "diffusion_noise", "vocoder_noise")}
    ours = replay(options, gpt, batch | mels, greedy)
    results = [report("greedy codes", theirs["candidates"], ours["candidates"], 0)]
    results += [report(f"their {name}", theirs[name], ours[name]) for name in ("mel", "audio")]

    torch.save(voice, options.folder / "voice.pth")
    stored, cloned = (
        speak_in_voicefit(options, speaker, greedy)[0]
        for speaker in (options.folder / "voice.pth", clips)
    )
    results += [report("`speak` from Coqui's voice, and from its clips", stored, cloned)]

    voice, noise = draw_voice(model)
    sampled = settings_for(options.candidates, options.codes, options.steps)
    theirs = record(model, voice, sampled)
    ours = replay(options, gpt, theirs | {"voice_noise": noise}, sampled)
    drawn = torch.cat([ours["voice_latent"], ours["diffusion_latent"]])
    results += [report("a random voice", torch.cat(voice, 1), drawn)]
    results += [report("its candidates' scores", theirs["clvp_scores"], ours["clvp_scores"])]
    results += [report(f"the best's {name}", theirs[name], ours[name]) for name in ("mel", "audio")]

    torch.save(voice, options.folder / "voice.pth")
    other = speak_in_voicefit(options, options.folder / "voice.pth", greedy)[0]
    results += [not report("`speak` from another voice, which must differ", stored, other)]
    return all(results)


def compare_speed(options: argparse.Namespace) -> None:
    model, stored = load(options.published), options.folder / "voice.pth"
    voice = draw_voice(model)[0]
    torch.save(voice, stored)
    speak_in_coqui(model, voice, settings_for(2, 8, 2))
    settings = settings_for(options.candidates, options.codes, options.steps)
    theirs, ours = [], []
    for _ in range(options.rounds):
        began = time.perf_counter()
        sound = speak_in_coqui(model, voice, settings)
        theirs.append(time.perf_counter() - began)
        ours.append(speak_in_voicefit(options, stored, settings))
        if len(ours[-1][0]) != len(sound):
            sys.exit("A candidate has stopped early on one side, so the work differs.")
    seconds = min(seconds for _, seconds in ours)
    print_machine()
    print(f"{options.candidates} candidates of {options.codes} codes, {options.steps} guided steps")
    print(f"PyTorch {min(theirs):.1f} s; voicefit {seconds:.1f} s in --memory {options.memory}")
    print(f"voicefit in {options.precision} is {min(theirs) / seconds:.2f} times as fast")


def main() -> None:
    tune_allocator()
    parser = parser_for("bench.tortoise.speech", __doc__, "bench.tortoise.networks")
    parser.add_argument("--candidates", type=int, default=16)
    parser.add_argument("--codes", type=int, default=100)
    parser.add_argument("--steps", type=int, default=14, help="of diffusion")
    parser.add_argument("--rounds", type=int, default=1)
    options = set_up(parser)
    logging.getLogger("TTS").setLevel(logging.ERROR)  # random weights never stop
    networks.write(options.published)
    if options.check == "speed":
        compare_speed(options)
    elif not agree(options):
        sys.exit("voicefit and Coqui's code disagree.")


if __name__ == "__main__":
    main()
