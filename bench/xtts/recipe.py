"""The config that Coqui's recipe for XTTS v2 trains with."""

from pathlib import Path

from TTS.tts.configs.xtts_config import XttsAudioConfig
from TTS.tts.layers.xtts.trainer.gpt_trainer import GPTArgs, GPTTrainerConfig

from bench.xtts.random_folder import sizes


def recipe(folder: Path, layers: int, width: int = 1024) -> GPTTrainerConfig:
    """For the files in `folder`. Without a model.pth there, the weights are random."""
    weights = folder / "model.pth"
    return GPTTrainerConfig(
        model_args=GPTArgs(
            **sizes(layers, width),
            mel_norm_file=str(folder / "mel_stats.pth"),
            dvae_checkpoint=str(folder / "dvae.pth"),
            tokenizer_file=str(folder / "vocab.json"),
            xtts_checkpoint=str(weights) if weights.exists() else "",
        ),
        audio=XttsAudioConfig(sample_rate=22050, dvae_sample_rate=22050, output_sample_rate=24000),
        batch_size=3,
        optimizer="AdamW",
        optimizer_wd_only_on_weights=True,
        optimizer_params={"betas": [0.9, 0.96], "eps": 1e-8, "weight_decay": 0.01},
        lr_scheduler="MultiStepLR",
        lr_scheduler_params={"milestones": [900000, 2700000, 5400000], "gamma": 0.5},
    )
