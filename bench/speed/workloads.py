"""The files and arguments that make voicefit do a piece of work at exactly its shapes."""

import shutil
import sys
from functools import cache
from pathlib import Path

from bench.common.noise import write_noise
from bench.common.process import run
from bench.common.shapes import BANDS, HOP, Shape
from bench.common.tortoise import tortoise_files
from bench.common.voicefit import set_flags
from bench.speed.rows import Workload

# Short of a whole frame, so that rounding cannot add one.
SPARE_SAMPLES = 5


def clips(folder: Path, work: Workload, samples: int, letters: int = 0) -> str:
    count, longest = work.shape.clips, (samples + 0.5) / work.rate
    lengths = [longest * (1 - (1 - work.shortest) * i / max(count - 1, 1)) for i in range(count)]
    return write_noise(folder / "clips", lengths, work.rate, letters, work.model != "deepvoice3")


def tortoise_settings(folder: Path, shape: Shape, samples: int, only_plans: bool) -> list[str]:
    return tortoise_files(folder, has_dvae=not only_plans) + set_flags(
        f"networks.gpt.kwargs.layers={shape.layers}",
        f"datasets.train.max_wav_length={samples}",
        "train.mega_batch_factor=1",
    )


def xtts_settings(folder: Path, shape: Shape) -> list[str]:
    run([sys.executable, "-m", "bench.xtts.random_folder", str(folder), "--companions-only"])
    return set_flags(
        f"tokenizer={folder / 'vocab.json'}",
        f"mel_norms={folder / 'mel_stats.pth'}",
        f"dvae={folder / 'dvae.pth'}",
        f"model_args.gpt_layers={shape.layers}",
        "grad_accum_steps=1",
    )


def make_vocoder(voicefit: Path, folder: Path, data: str) -> str:
    """V1's generator, after the cheapest step that gives it a checkpoint."""
    out, voice = folder / "vocoder", str(folder / "vocoder.safetensors")
    command = [str(voicefit), "train", "hifigan", data, "--out", str(out), "--device", "cpu"]
    command += ["--steps", "1", "--batch-size", "1", "--validation", "none", "--threads", "1"]
    run([*command, *set_flags("discriminator_width=0.125", "segment_size=2048")], quiet=True)
    run([str(voicefit), "export", str(out), "--out", voice], quiet=True)
    shutil.rmtree(out)
    return voice


@cache
def arguments_for(
    voicefit: Path, work: Workload, folder: Path, only_plans: bool = False
) -> tuple[str, ...]:
    """Writes the files into `folder`, anew. The arguments are `vocode`'s, or else `train`'s."""
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    shape = work.shape
    samples = shape.frames * HOP - SPARE_SAMPLES
    match work.model:
        case "synthesis":
            data = clips(folder, work, shape.frames * HOP)
            return make_vocoder(voicefit, folder, data), str(Path(data).with_name("0.wav"))
        case "hifigan":
            data = clips(folder, work, work.rate)
            flags = ["--config", "v1", *set_flags(f"segment_size={shape.frames * HOP}")]
        case "glowtts":
            data = clips(folder, work, samples, shape.symbols // 2)
            flags = ["--config", "base_blank", *set_flags("train.ddi=false")]
        case "tacotron2":
            data = clips(folder, work, samples, shape.symbols)
            flags = set_flags(f"sampling_rate={work.rate}", "guided_attention_weight=0")
        case "deepvoice3":  # which adds three frames and an end symbol
            data = clips(folder, work, samples - 3 * HOP, shape.symbols - 1)
            flags = ["--config", "vctk"]
        case "tortoise":
            data = clips(folder, work, samples, shape.symbols)
            flags = [
                *tortoise_settings(folder, shape, samples, only_plans),
                "--allow",
                "random-weights",
            ]
        case "xtts":  # which adds a tag for the language
            data = clips(folder, work, samples, shape.symbols - 1)
            flags = [*xtts_settings(folder, shape), "--allow", "random-weights"]
        case "vits":  # which drops a partial frame, and makes 2n + 3 ids of n letters
            data = clips(folder, work, shape.frames * HOP + SPARE_SAMPLES, (shape.symbols - 3) // 2)
            flags = ["--config", "medium", *set_flags("phoneme_type=text")]
    flags += ["--precision", "bf16"] if work.is_bf16 else []
    return work.model, data, *flags, "--batch-size", str(shape.clips), "--validation", "none"


def synthesis_flops(frames: int) -> int:
    """Of V1's convolutions. `plan` counts only those of training."""
    channels, length = 512, frames
    products = length * BANDS * channels * 7
    for rate in (8, 8, 2, 2):
        channels, length = channels // 2, length * rate
        upsampling_taps, block_kernel_sizes = 2, 6 * (3 + 7 + 11)
        products += length * channels * channels * (2 * upsampling_taps + block_kernel_sizes)
    return 2 * (products + length * channels * 7)
