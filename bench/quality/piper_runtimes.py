"""Do Piper voices sound the same in voicefit, ONNX Runtime, Piper and sherpa-onnx?

Takes three published voices, and trains a tiny one of each variant. Voicefit speaks with each and
exports it, and the three runtimes speak with the export. All noise is off, except in one comparison
of each published graph with its export, where both draw from the same seed.
"""

import argparse
import shutil
import wave
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

import numpy as np
import onnx
import onnxruntime
import piper
import sherpa_onnx
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray

from bench.common.process import BenchmarkError, run
from bench.common.voicefit import set_flags

Audio: TypeAlias = NDArray[np.float32]

TEXT = "The kettle boiled, and nobody woke."
# For a voice that reads letters, sherpa-onnx lowers the case and divides at each full stop.
LETTERS = "nobody woke"
MIN_CORRELATION = 0.9999
BUDGET_MIB = 256
ESPEAK_DATA = Path(piper.__file__).parent / "espeak-ng-data"

PUBLISHED = ["en_US-ljspeech-medium", "en_US-john-medium", "en_GB-cori-high"]
# The speakers and the settings of each voice that is trained.
TRAINED = {
    "tiny": (1, []),
    "tiny-speakers": (2, ['resblock="1"', "resblock_dilation_sizes=[[1,2,3],[1,3,5]]"]),
    "tiny-nosdp": (2, ["use_sdp=false"]),
    "tiny-letters": (1, ["phoneme_type=text"]),
}


@dataclass(frozen=True)
class Voice:
    name: str
    path: Path
    speaker: int | None = None  # None if it has only one
    text: str = TEXT


def download(name: str) -> Voice:
    locale, speaker, quality = name.split("-")
    stem = f"{locale[:2]}/{locale}/{speaker}/{quality}/{name}.onnx"
    hf_hub_download("rhasspy/piper-voices", f"{stem}.json")
    return Voice(name, Path(hf_hub_download("rhasspy/piper-voices", stem)))


def train(voicefit: str, name: str, folder: Path) -> Voice:
    """On tones, at a rate high enough that the layers which start at zero come to matter."""
    speakers, settings = TRAINED[name]
    lines = ["audio_file|text|speaker_name"]
    for i, text in enumerate(["one two.", "three.", "four five.", "six."]):
        with wave.open(str(folder / f"{i}.wav"), "wb") as clip:
            clip.setparams((1, 2, 22050, 0, "NONE", ""))
            tone = 8000 * np.sin(np.arange(16000) * 0.03 * (i + 1))
            clip.writeframes(tone.astype("<i2").tobytes())
        lines.append(f"{i}.wav|{text}|speaker{i % speakers}")
    clips = folder / f"{name}.txt"
    clips.write_text("\n".join(lines) + "\n")
    command = [voicefit, "train", "vits", str(clips), "--config", "tiny", "--language", "en"]
    command += ["--out", str(folder / name), "--steps", "10", "--validation", "none"]
    run([*command, *set_flags("learning_rate=0.005", *settings)], quiet=True)
    text = LETTERS if "phoneme_type=text" in settings else TEXT
    return Voice(name, folder / name, speakers - 1 if speakers > 1 else None, text)


def ids_of(voicefit: str, voice: Voice) -> list[int]:
    output = run([voicefit, "text", str(voice.path), voice.text], quiet=True).output
    return [int(word) for word in output.splitlines()[-1].split()]


def in_voicefit(voicefit: str, voice: Voice, out: Path) -> Audio:
    command = [voicefit, "speak", str(voice.path), voice.text, "--out", str(out)]
    command += ["--variation", "0", "--memory", f"{BUDGET_MIB}M", "--device", "cpu"]
    command += [] if voice.speaker is None else ["--speaker", f"speaker{voice.speaker}"]
    run(command, quiet=True)
    with wave.open(str(out)) as sound:
        return np.frombuffer(sound.readframes(sound.getnframes()), "<i2").astype(np.float32)


def in_onnx_runtime(
    model: Path | bytes, batch: list[list[int]], speaker: int | None, scales: list[float]
) -> Audio:
    longest = max(len(ids) for ids in batch)
    inputs = {
        "input": np.array([ids + [0] * (longest - len(ids)) for ids in batch], np.int64),
        "input_lengths": np.array([len(ids) for ids in batch], np.int64),
        "scales": np.array(scales, np.float32),
    }
    if speaker is not None:
        inputs["sid"] = np.full(len(batch), speaker, np.int64)
    return np.ravel(onnxruntime.InferenceSession(model).run(["output"], inputs)[0])


def with_seeded_noise(path: Path, ids: list[int]) -> Audio:
    """A padded batch. The noise is strong, so that it reaches the splines' outer bins."""
    model = onnx.load(path)
    for node in model.graph.node:
        if node.op_type == "RandomNormalLike":
            node.attribute.append(onnx.helper.make_attribute("seed", 1.0))
    return in_onnx_runtime(model.SerializeToString(), [ids[:20], ids[:31]], None, [0.667, 0.9, 1.5])


def in_piper(path: Path, voice: Voice) -> Audio:
    settings = piper.SynthesisConfig(speaker_id=voice.speaker, noise_scale=0, noise_w_scale=0)
    chunks = piper.PiperVoice.load(path).synthesize(voice.text, settings)
    return np.concatenate([chunk.audio_float_array for chunk in chunks])


def in_sherpa(path: Path, voice: Voice) -> Audio:
    vits = sherpa_onnx.OfflineTtsVitsModelConfig(
        model=str(path),
        tokens=str(path.with_name("tokens.txt")),
        data_dir=str(ESPEAK_DATA),
        noise_scale=0,
        noise_scale_w=0,
    )
    model = sherpa_onnx.OfflineTtsModelConfig(vits=vits)
    tts = sherpa_onnx.OfflineTts(sherpa_onnx.OfflineTtsConfig(model=model))
    request = sherpa_onnx.GenerationConfig()
    request.sid = voice.speaker or 0
    request.silence_scale = 1
    # From version 2 on, it has no eSpeak NG of its own.
    if hasattr(request, "phoneme_codepoints") and voice.text != LETTERS:
        sentences = piper.PiperVoice.load(path).phonemize(voice.text)
        request.phoneme_codepoints = [[ord(phoneme) for phoneme in each] for each in sentences]
    return np.array(tts.generate(voice.text, request).samples, np.float32)


def correlation(a: Audio, b: Audio) -> float:
    """0 if the lengths differ."""
    return float(np.corrcoef(a, b)[0, 1]) if len(a) == len(b) else 0.0


def compare(voicefit: str, voice: Voice, folder: Path) -> dict[str, float]:
    """With the published graph in ONNX Runtime, or for a voice trained here with voicefit."""
    export = folder / f"{voice.name}-export" / "voice.onnx"
    export.parent.mkdir()
    run([voicefit, "export", str(voice.path), "--out", str(export)], quiet=True)
    onnx.checker.check_model(export, full_check=True)

    ids = ids_of(voicefit, voice)
    reference = in_voicefit(voicefit, voice, export.with_name("voice.wav"))
    found = {}
    if voice.name in PUBLISHED:
        ours, reference = reference, in_onnx_runtime(voice.path, [ids], None, [0, 1, 0])
        found["voicefit"] = correlation(reference, ours)
        found["export, with noise"] = correlation(
            with_seeded_noise(voice.path, ids), with_seeded_noise(export, ids)
        )
    exported = Voice(voice.name, export, voice.speaker, voice.text)
    spoken = {
        "voicefit": in_voicefit(voicefit, exported, export.with_name("export.wav")),
        "ONNX Runtime": in_onnx_runtime(export, [ids], voice.speaker, [0, 1, 0]),
        "Piper": in_piper(export, voice),
        "sherpa-onnx": in_sherpa(export, voice),
    }
    for runtime, audio in spoken.items():
        found[f"export in {runtime}"] = correlation(reference, audio)
    if voice.speaker:
        other = in_onnx_runtime(export, [ids], 0, [0, 1, 0])
        if correlation(reference, other) >= MIN_CORRELATION:
            raise BenchmarkError(f"the speakers of {voice.name} are too alike to test with")
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("voicefit")
    parser.add_argument("folder", type=Path, help="for the voices and their audio")
    parser.add_argument("--only", nargs="+", choices=[*PUBLISHED, *TRAINED])
    arguments = parser.parse_args()

    failures = 0
    for name in arguments.only or [*PUBLISHED, *TRAINED]:
        folder = arguments.folder / name
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        voice = download(name) if name in PUBLISHED else train(arguments.voicefit, name, folder)
        for where, value in compare(arguments.voicefit, voice, folder).items():
            print(f"{name:24}{where:26}{value:.7f}", flush=True)
            failures += not value >= MIN_CORRELATION
    if failures:
        raise BenchmarkError(f"{failures} correlations are below {MIN_CORRELATION}")


if __name__ == "__main__":
    main()
