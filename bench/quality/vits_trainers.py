"""Exchanges small VITS checkpoints with piper1's trainer, transformers and coqui-tts.

    python -m bench.quality.vits_trainers build/voicefit FOLDER [piper] [transformers] [coqui]

Its files and runs go to FOLDER, which should be empty. `make bench-vits-trainers` runs it.
"""

import json
import subprocess
import sys
import wave
from pathlib import Path
from typing import Any

import numpy as np
import torch

TEXT = "the kettle boiled, and nobody woke"
RATE = 16000
DECODER: dict[str, Any] = {
    "upsample_rates": [8, 8, 4],
    "upsample_kernel_sizes": [16, 16, 8],
    "upsample_initial_channel": 32,
    "resblock_kernel_sizes": [3, 5],
    "resblock_dilation_sizes": [[1, 3, 5], [1, 2, 4]],
}
NARROW_RUN = ["--set", "discriminator_width=0.125", "--batch-size", "1", "--steps", "1"]


class Voicefit:
    def __init__(self, program: Path, folder: Path) -> None:
        self.program, self.folder = program, folder

    def run(self, *arguments: object) -> subprocess.CompletedProcess[str]:
        command = [str(self.program), *map(str, arguments)]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stderr
        return done

    def train(self, name: str, *flags: object) -> str:
        """Returns what the run said."""
        data, out = write_clips(self.folder), self.folder / name
        quietly = ["--validation", "none", "--threads", "1"]
        return self.run("train", "vits", data, "--out", out, *quietly, *flags).stderr

    def check_speech(self, voice: Path, ids: list[int], audio: torch.Tensor, *flags: str) -> None:
        ours = [int(n) for n in self.run("text", voice, TEXT).stdout.splitlines()[1].split()]
        assert ours == ids, (ours, ids)
        out = self.folder / "speech.wav"
        self.run("speak", voice, TEXT, "--variation", "0", "--out", out, *flags)
        with wave.open(str(out)) as file:
            samples = np.frombuffer(file.readframes(file.getnframes()), np.int16)
        assert len(samples) == audio.numel(), (len(samples), audio.numel())
        correlation = np.corrcoef(samples, audio.flatten().numpy())[0, 1]
        print(f"{voice.name}: {len(ids)} ids, {len(samples)} samples, r = {correlation:.7f}")
        assert correlation > 0.9999


def write_clips(folder: Path) -> Path:
    for i in range(2):
        with wave.open(str(folder / f"{i}.wav"), "wb") as file:
            file.setparams((1, 2, RATE, 0, "NONE", ""))
            time = np.arange(RATE // 2) / RATE
            tone = np.sin(2 * np.pi * (150 + 50 * i) * time) * np.sin(2 * np.pi * time)
            file.writeframes((tone * 9000).astype(np.int16).tobytes())
    (folder / "clips.csv").write_text("0.wav|hello\n1.wav|go on\n")
    return folder / "clips.csv"


def perturb(model: torch.nn.Module) -> None:
    """Layers that start at zero or one would hide a wrong name."""
    for parameter in model.eval().parameters():
        parameter.add_(0.03 * torch.randn_like(parameter))


def check_transformers(voicefit: Voicefit) -> None:
    from transformers import VitsConfig, VitsModel, VitsTokenizer

    for name, speakers, is_stochastic in [("mms", 1, True), ("mms-speakers", 3, False)]:
        folder = voicefit.folder / name
        folder.mkdir(exist_ok=True)
        vocabulary = {letter: i for i, letter in enumerate("k abcdefghijlmnopqrstuvwxyz")}
        (folder / "vocab.json").write_text(json.dumps(vocabulary))
        tokenizer = VitsTokenizer(folder / "vocab.json", pad_token="k", phonemize=False)
        config = VitsConfig(
            vocab_size=len(vocabulary),
            hidden_size=16,
            num_hidden_layers=2,
            ffn_dim=24,
            flow_size=12,
            num_speakers=speakers,
            speaker_embedding_size=8 if speakers > 1 else 0,
            use_stochastic_duration_prediction=is_stochastic,
            speaking_rate=8.0 if is_stochastic else 0.8,  # random weights drawl
            **DECODER,
        )
        model = VitsModel(config)
        perturb(model)
        model.save_pretrained(folder, safe_serialization=is_stochastic)
        tokenizer.save_pretrained(folder)
        model.noise_scale = model.noise_scale_duration = 0
        ids = tokenizer(TEXT).input_ids
        audio = model(torch.tensor([ids]), speaker_id=2 if speakers > 1 else None).waveform
        voicefit.check_speech(folder, ids, audio, *(["--speaker", "2"] if speakers > 1 else []))
    said = voicefit.train("from-mms", "--init", voicefit.folder / "mms", *NARROW_RUN)
    assert "model_d" in said, said


def check_coqui(voicefit: Voicefit) -> None:
    from trainer.io import save_model
    from TTS.tts.configs.vits_config import VitsConfig
    from TTS.tts.models.vits import Vits, VitsArgs

    for name, speakers, is_stochastic in [("coqui", 0, True), ("coqui-speakers", 3, False)]:
        folder = voicefit.folder / name
        folder.mkdir(exist_ok=True)
        arguments = VitsArgs(
            hidden_channels=192 if is_stochastic else 16,  # Coqui fixes that predictor's width
            hidden_channels_ffn_text_encoder=24,
            num_layers_text_encoder=2,
            use_sdp=is_stochastic,
            use_speaker_embedding=speakers > 0,
            speaker_embedding_channels=8,
            init_discriminator=is_stochastic,
            **{f"{key}_decoder": value for key, value in DECODER.items()},
        )
        config = VitsConfig(model_args=arguments, text_cleaner="english_cleaners")
        config.speakers = ["ann", "bob", "cy"][:speakers]
        config.use_speaker_embedding = speakers > 0
        config.speaker_embedding_channels = 8
        model = Vits(config)
        perturb(model)
        model.config.save_json(folder / "config.json")
        save_model(model.config, model, folder / "best_model.pth", current_step=1, epoch=0)
        model.inference_noise_scale = model.inference_noise_scale_dp = 0
        ids = model.tokenizer.text_to_ids(TEXT)
        speaker = {"speaker_ids": torch.tensor([2])} if speakers else {}
        audio = model.inference(torch.tensor([ids]), speaker)["model_outputs"]
        voicefit.check_speech(folder, ids, audio, *(["--speaker", "cy"] if speakers else []))
    said = voicefit.run(
        "plan", "vits", write_clips(voicefit.folder), "--init", voicefit.folder / "coqui"
    ).stderr
    assert "start fresh" not in said, said


def fit_piper(folder: Path, name: str, steps: int, *flags: str) -> Path:
    """Runs piper1's own command line up to a step. Returns the last checkpoint."""
    settings: dict[str, Any] = {
        "model": {"sample_rate": RATE, "segment_size": 1024, "mos_metric": "none"},
        "data": {"voice_name": "test", "espeak_voice": "en-us", "batch_size": 1},
        "trainer": {"max_steps": 2 * steps, "limit_val_batches": 0},
    }
    settings["model"] |= {"hidden_channels": 16, "inter_channels": 12, "filter_channels": 24}
    settings["model"] |= {"n_layers": 2, "upsample_initial_channel": 32, "learning_rate_d": 3e-4}
    settings["data"] |= {"csv_path": str(write_clips(folder)), "cache_dir": str(folder / "cache")}
    settings["data"] |= {"config_path": str(folder / name / "config.json"), "num_workers": 0}
    settings["data"] |= {"num_test_examples": 0, "validation_split": 0, "trim_silence": False}
    settings["trainer"] |= {"default_root_dir": str(folder / name), "logger": False}
    (folder / name).mkdir(exist_ok=True)
    (folder / name / "fit.yaml").write_text(json.dumps(settings))
    last = folder / name / "last.ckpt"
    if not last.exists():
        from piper.train.__main__ import VitsLightningCLI
        from piper.train.vits.dataset import VitsDataModule
        from piper.train.vits.lightning import VitsModel

        provide_alignment_search()
        sys.argv = ["piper.train", "fit", "--config", str(folder / name / "fit.yaml"), *flags]
        defaults = {"enable_checkpointing": False, "enable_progress_bar": False}
        cli = VitsLightningCLI(
            VitsModel, VitsDataModule, trainer_defaults=defaults, save_config_callback=None
        )
        cli.trainer.save_checkpoint(last)
    return last


def provide_alignment_search() -> None:
    """Piper's wheel lacks its compiled search, so Coqui's package stands in for it."""
    import monotonic_alignment_search as search
    import piper.train.vits as package

    def maximum_path(scores: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
        path: torch.Tensor = search.maximum_path(scores.mT.contiguous(), mask.mT.contiguous())
        return path.mT

    module = type(sys)("piper.train.vits.monotonic_align")
    vars(module)["maximum_path"] = maximum_path
    sys.modules[module.__name__] = vars(package)["monotonic_align"] = module


def check_piper(voicefit: Voicefit) -> None:
    from piper.phoneme_ids import phonemes_to_ids
    from piper.phonemize_espeak import EspeakPhonemizer
    from piper.train.vits.lightning import VitsModel

    folder = voicefit.folder
    theirs = fit_piper(folder, "piper", 2)
    model = VitsModel.load_from_checkpoint(theirs).eval()
    ids = phonemes_to_ids(EspeakPhonemizer().phonemize("en-us", TEXT)[0])
    with torch.no_grad():
        audio = model(torch.tensor([ids]), torch.tensor([len(ids)]), [0, 1, 0])
    voicefit.check_speech(theirs, ids, audio)

    # A step at a rate of 0 leaves the weights alone. Each mean square can only fall by its beta.
    still = ["--set", "learning_rate=0", "--set", "learning_rate_d=0"]
    said = voicefit.train("continued", "--continue", theirs, "--steps", 3, *still)
    assert "from step 2" in said and "its optimizer's state" in said, said
    ours = folder / "ours" / "ours.ckpt"
    ours.parent.mkdir(exist_ok=True)
    voicefit.run("export", folder / "continued", "--out", ours)
    last = fit_piper(folder, "resumed", 4, "--ckpt_path", str(ours))
    saved = [torch.load(path, weights_only=True) for path in (theirs, ours, last)]
    assert [file["global_step"] for file in saved] == [4, 6, 8]
    assert saved[2]["epoch"] > saved[1]["epoch"] > 0
    for updates, before, after in zip((3, 4), saved, saved[1:], strict=False):
        for name, weight in before["state_dict"].items():
            assert torch.equal(weight, after["state_dict"][name]), name
        for old, new in zip(before["optimizer_states"], after["optimizer_states"], strict=True):
            betas = old["param_groups"][0]["betas"]
            assert tuple(new["param_groups"][0]["betas"]) == tuple(betas)
            for i, state in old["state"].items():
                assert new["state"][i]["step"] == updates
                least = 0.999 * betas[1] * state["exp_avg_sq"]
                assert (new["state"][i]["exp_avg_sq"] >= least).all()
    print("piper1 and voicefit continue each other's runs")


def main() -> None:
    checks = {"piper": check_piper, "transformers": check_transformers, "coqui": check_coqui}
    program, folder, *names = sys.argv[1:]
    voicefit = Voicefit(Path(program).resolve(), Path(folder).resolve())
    voicefit.folder.mkdir(parents=True, exist_ok=True)
    torch.set_num_threads(1)
    for name in names or checks:
        torch.manual_seed(1)
        with torch.set_grad_enabled(name == "piper"):  # the others only speak
            checks[name](voicefit)


if __name__ == "__main__":
    main()
