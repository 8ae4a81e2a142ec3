"""The word error rate of speech, as OpenAI's Whisper transcribes it."""

import re
import subprocess
from pathlib import Path

import librosa
import torch
from transformers import WhisperForConditionalGeneration, WhisperProcessor

WHISPER_RATE = 16000
MAX_TOKENS = 60  # Whisper can repeat itself without end


class Recogniser:
    def __init__(self, voicefit: str, model: str) -> None:
        self.voicefit = voicefit
        self.processor = WhisperProcessor.from_pretrained(model)
        self.model = WhisperForConditionalGeneration.from_pretrained(model).eval()

    def transcribe(self, path: Path) -> str:
        samples, _ = librosa.load(path, sr=WHISPER_RATE)
        inputs = self.processor(samples, sampling_rate=WHISPER_RATE, return_tensors="pt")
        with torch.no_grad():
            tokens = self.model.generate(
                inputs.input_features, language="en", task="transcribe", max_new_tokens=MAX_TOKENS
            )
        return str(self.processor.batch_decode(tokens, skip_special_tokens=True)[0])

    def words_of(self, text: str) -> list[str]:
        """As they are spoken, since Whisper and the transcripts differ in their use of digits."""
        command = [self.voicefit, "text", "glowtts", "--", text]
        shown = subprocess.run(command, capture_output=True, text=True, check=False).stdout
        return re.findall(r"[a-z]+(?:'[a-z]+)?", shown.partition("\n")[0])

    def word_error_rate(self, texts: list[str], paths: list[Path]) -> float:
        """Substitutions, insertions and deletions, as a share of the words in `texts`."""
        reference = [self.words_of(text) for text in texts]
        hypothesis = [self.words_of(self.transcribe(path)) for path in paths]
        return sum(map(edit_distance, reference, hypothesis)) / sum(map(len, reference))


def edit_distance(reference: list[str], hypothesis: list[str]) -> int:
    row = list(range(len(hypothesis) + 1))
    for i, word in enumerate(reference, 1):
        above, row = row, [i]
        for j, other in enumerate(hypothesis, 1):
            row.append(min(above[j] + 1, row[-1] + 1, above[j - 1] + (word != other)))
    return row[-1]
