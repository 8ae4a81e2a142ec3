"""Passes XTTS between Coqui's own code and voicefit, with random weights. Fails if they differ.

Coqui's trainer runs on a dataset as its web demo lists one. Voicefit must give its validation loss,
go on from its checkpoint with its next update, and export a folder that it loads strictly.
"""

import argparse
import shutil
import sys
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor
from trainer import Trainer, TrainerArgs
from TTS.config.shared_configs import BaseDatasetConfig
from TTS.tts.configs.xtts_config import XttsConfig
from TTS.tts.datasets import load_tts_samples
from TTS.tts.layers.xtts.trainer.gpt_trainer import GPTTrainer
from TTS.tts.models.xtts import Xtts

from bench.common.noise import text_of, write_noise
from bench.common.process import run
from bench.common.voicefit import set_flags, validations_of
from bench.xtts.clips import read_without_ffmpeg
from bench.xtts.random_folder import write_folder
from bench.xtts.recipe import recipe

SECONDS = [1.3, 0.9, 2.1, 1.7, 1.1, 2.4, 0.8, 1.9, 1.6]  # the last is for validation
BATCH_CLIPS, BATCHES, UPDATES = 2, 2, 2


def write_dataset(folder: Path) -> BaseDatasetConfig:
    Path(write_noise(folder, SECONDS)).unlink()
    rows = [f"{i}.wav|{text_of(int(12 * s))}|coqui\n" for i, s in enumerate(SECONDS)]
    for name, own in ("metadata_train.csv", rows[:-1]), ("metadata_eval.csv", rows[-1:]):
        (folder / name).write_text("".join(["audio_file|text|speaker_name\n", *own]))
    return BaseDatasetConfig(
        formatter="coqui",
        path=str(folder),
        meta_file_train="metadata_train.csv",
        meta_file_val="metadata_eval.csv",
        language="en",
    )


def train_in_coqui(folder: Path, options: argparse.Namespace) -> Trainer:
    """For one epoch, with windows short enough for the clips."""
    config = recipe(folder / "published", options.layers, options.width)
    config.datasets = [write_dataset(folder / "clips")]
    config.batch_size, config.epochs, config.lr = BATCH_CLIPS, 1, 1e-3
    config.optimizer_wd_only_on_weights = not options.one_group
    config.model_args.min_conditioning_length = 11025
    config.model_args.max_conditioning_length = 22050
    training, validation = load_tts_samples(config, eval_split=True)
    trainer = Trainer(
        TrainerArgs(grad_accum_steps=BATCHES),
        config,
        output_path=str(folder / "coqui"),
        model=GPTTrainer(config),
        train_samples=training,
        eval_samples=validation,
        parse_command_line_args=False,
    )
    trainer.fit()
    trainer.model.eval()
    return trainer


def validation_loss(trainer: Trainer) -> float:
    """The clip is padded, as it would be in a batch with a longer one."""
    batch = next(iter(trainer.eval_loader))
    batch["wav"] = torch.nn.functional.pad(batch["wav"], (0, 8192))
    batch["cond_idxs"] = None
    _, losses = trainer.model.train_step(trainer.model.format_batch_on_device(batch), None)
    return float(losses["loss"].detach())


def update_in_coqui(trainer: Trainer, batch_path: Path) -> None:
    """Without dropout. Saves its clips for `voicefit replay`."""
    dataset, model = trainer.train_loader.dataset, trainer.model
    batch = model.format_batch_on_device(
        dataset.collate_fn([dataset[i] for i in range(BATCH_CLIPS * BATCHES)])
    )
    batch["padded_text"] = batch["text_inputs"].clone()
    names = "padded_text", "text_lengths", "wav_lengths", "audio_codes", "cond_mels", "cond_idxs"
    save_file({name: batch[name].contiguous() for name in names}, batch_path)
    model.zero_grad()
    for first in range(0, BATCH_CLIPS * BATCHES, BATCH_CLIPS):
        part = {
            name: value[first : first + BATCH_CLIPS].clone() if torch.is_tensor(value) else None
            for name, value in batch.items()
        }
        (model.train_step(part, None)[1]["loss"] / BATCHES).backward()
    trainer.optimizer[0].step()


def gpt_of(model: Xtts) -> dict[str, Tensor]:
    return {f"gpt.{name}": weight.detach().clone() for name, weight in model.gpt.named_parameters()}


def distance(a: dict[str, Tensor], b: dict[str, Tensor]) -> float:
    return float(sum((a[name] - b[name]).double().square().sum() for name in a) ** 0.5)


def load_strictly(folder: Path) -> Xtts:
    config = XttsConfig()
    config.load_json(str(folder / "config.json"))
    model = Xtts(config)
    model.load_checkpoint(config, checkpoint_dir=folder, eval=False, strict=True)
    return model


def report(what: str, error: float, tolerance: float) -> bool:
    print(f"{what}: {error:.2g}, {'within' if error <= tolerance else 'OVER'} {tolerance:g}")
    return error <= tolerance


def check_export(voicefit: str, voice: Path, want: dict[str, Tensor]) -> bool:
    out = voice.with_name("exported")
    run([voicefit, "export", str(voice), "--out", str(out)], quiet=True)
    got = load_strictly(out).state_dict()
    return report(f"the {len(want)} tensors of an export", distance(want, got), 0)


def check_run(voicefit: str, folder: Path, trainer: Trainer) -> list[bool]:
    saved, result = Path(trainer.output_path), folder / "result.safetensors"
    command = [voicefit, "train", "xtts", str(folder / "clips"), "--init", str(saved), "--steps=1"]
    run([*command, "--out", str(folder / "run"), *set_flags("lr=0")], quiet=True)
    loss_error = abs(validations_of(folder / "run")[-1] / validation_loss(trainer) - 1)
    is_exported = check_export(voicefit, folder / "run", trainer.model.xtts.state_dict())

    before = gpt_of(trainer.model.xtts)
    update_in_coqui(trainer, folder / "batch.safetensors")
    after = gpt_of(trainer.model.xtts)
    command = [voicefit, "replay", "xtts", str(folder / "batch.safetensors"), "--no-dropout"]
    command += ["--continue", str(saved), f"--steps={UPDATES + 1}", "--out", str(result)]
    run(command, quiet=True)
    ours = {name.removeprefix("weight/"): weight for name, weight in load_file(result).items()}
    return [
        is_exported,
        report("the validation loss, as a share", loss_error, 1e-4),
        report(
            "a continued update, as a share", distance(after, ours) / distance(after, before), 1e-3
        ),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.xtts.exchange", description=__doc__)
    parser.add_argument("voicefit", help="the program")
    parser.add_argument("folder", type=Path, help="to work in; it is emptied")
    parser.add_argument("--layers", type=int, default=2)
    parser.add_argument("--width", type=int, default=64)
    parser.add_argument("--one-group", action="store_true", help="decay every weight")
    parser.add_argument("--only-export", action="store_true", help="of the published folder")
    options = parser.parse_args()
    folder = options.folder.absolute()
    read_without_ffmpeg()
    shutil.rmtree(folder, ignore_errors=True)
    write_folder(folder / "published", options.layers, options.width)
    if options.only_export:
        want = torch.load(folder / "published/model.pth", mmap=True, weights_only=False)["model"]
        results = [check_export(options.voicefit, folder / "published", want)]
    else:
        results = check_run(options.voicefit, folder, train_in_coqui(folder, options))
    sys.exit(not all(results))


if __name__ == "__main__":
    main()
