"""Tortoise's fine-tuning step as DL-Art-School takes it, which no registry has.

The GPT-2 is that of transformers, as there, and the conditioning encoder and the DVAE are Coqui's
ports. As in the original, each step makes its mels and codes, and recomputes the GPT's blocks.
"""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional
from torchaudio.transforms import MelSpectrogram
from transformers import GPT2Config, GPT2Model
from TTS.tts.layers.tortoise.autoregressive import ConditioningEncoder

from bench.common.shapes import BANDS, HOP, RATE, Shape
from bench.peers.base import Batch, OneLossPeer, Peer
from bench.peers.dvae import make_dvae

WINDOWS, WINDOW_SAMPLES, TEXT_WEIGHT = 2, 44000, 0.01


@dataclass(frozen=True)
class Sizes:
    layers: int
    width: int = 1024
    heads: int = 16
    tokens: int = 256  # the last is the start, and 0 the stop
    codes: int = 8194  # the last two are the start and the stop
    text_positions: int = 404
    code_positions: int = 608


class NoPositions(nn.Module):
    def forward(self, positions: Tensor) -> Tensor:
        return torch.zeros((), device=positions.device)


def framed(ids: Tensor, start: int, stop: int) -> tuple[Tensor, Tensor]:
    """The inputs and the targets."""
    whole = functional.pad(functional.pad(ids, (0, 2), value=stop), (1, 0), value=start)
    return whole[:, :-1], whole[:, 1:]


class UnifiedVoice(nn.Module):
    def __init__(self, sizes: Sizes) -> None:
        super().__init__()
        self.sizes, width = sizes, sizes.width
        self.conditioning_encoder = ConditioningEncoder(BANDS, width, num_attn_heads=sizes.heads)
        self.text_embedding = nn.Embedding(sizes.tokens, width)
        self.mel_embedding = nn.Embedding(sizes.codes, width)
        self.text_pos_embedding = nn.Embedding(sizes.text_positions, width)
        self.mel_pos_embedding = nn.Embedding(sizes.code_positions, width)
        for table in self.children():
            if isinstance(table, nn.Embedding):
                nn.init.normal_(table.weight, std=0.02)
        config = GPT2Config(
            vocab_size=1,
            bos_token_id=0,
            eos_token_id=0,
            n_embd=width,
            n_layer=sizes.layers,
            n_head=sizes.heads,
            use_cache=False,
            attn_implementation="eager",  # the only kind in the version that the original pins
        )
        self.gpt = GPT2Model(config)
        self.gpt.gradient_checkpointing_enable()
        self.gpt.wpe, self.gpt.wte = NoPositions(), None
        self.final_norm = nn.LayerNorm(width)
        self.text_head = nn.Linear(width, sizes.tokens)
        self.mel_head = nn.Linear(width, sizes.codes)

    def forward(self, windows: Tensor, text: Tensor, codes: Tensor) -> tuple[Tensor, Tensor]:
        text, text_targets = framed(text, self.sizes.tokens - 1, 0)
        codes, code_targets = framed(codes, self.sizes.codes - 2, self.sizes.codes - 1)
        text_rows, code_rows = text.shape[1], codes.shape[1]
        rows = [self.conditioning_encoder(mel)[:, None, :, 0] for mel in windows.unbind(1)]
        rows.append(self.text_embedding(text) + self.text_pos_embedding.weight[:text_rows])
        rows.append(self.mel_embedding(codes) + self.mel_pos_embedding.weight[:code_rows])
        hidden = self.gpt(inputs_embeds=torch.cat(rows, 1)).last_hidden_state
        hidden = self.final_norm(hidden[:, 1:])  # however many windows there are
        text_logits = self.text_head(hidden[:, :text_rows]).transpose(1, 2)
        code_logits = self.mel_head(hidden[:, -code_rows:]).transpose(1, 2)
        return (
            functional.cross_entropy(text_logits, text_targets),
            functional.cross_entropy(code_logits, code_targets),
        )


class TortoiseOnCodes(OneLossPeer):
    """Starts from mels and codes, as the reference case does."""

    low_memory_micro_batch = 1

    def __init__(self, sizes: Sizes) -> None:
        self.model = UnifiedVoice(sizes)
        self.groups: tuple[list[Tensor], list[Tensor]] = ([], [])
        for name, weight in self.model.named_parameters():
            self.groups[weight.dim() == 1 or "embedding" in name].append(weight)
        decayed, plain = self.groups
        self.optimizer = torch.optim.AdamW(
            [{"params": decayed}, {"params": plain, "weight_decay": 0}], 1e-5, (0.9, 0.96)
        )

    def compile(self) -> None:
        for block in self.model.gpt.h:  # which share their code, so it is compiled once
            block.compile()
        self.model.conditioning_encoder.compile()

    def batch(self, shape: Shape) -> Batch:
        return {
            "padded_text": torch.randint(2, self.model.sizes.tokens, (shape.clips, shape.symbols)),
            "text_lengths": torch.full((shape.clips,), shape.symbols),
            "wav": 0.1 * torch.randn(shape.clips, shape.frames * HOP - 1),
            "conditioning": 0.1 * torch.randn(shape.clips, WINDOWS, WINDOW_SAMPLES),
        }

    def losses(self, micro_batch: Batch) -> dict[str, Tensor]:
        text = micro_batch["padded_text"][:, : micro_batch["text_lengths"].max()].long()
        windows, codes = micro_batch["paired_conditioning_mel"], micro_batch["paired_mel_codes"]
        text_ce, mel_ce = self.model(windows, text, codes)
        return {"total": TEXT_WEIGHT * text_ce + mel_ce, "text_ce": text_ce, "mel_ce": mel_ce}

    def clip_gradients(self) -> None:
        for group in self.groups:
            nn.utils.clip_grad_norm_(group, 4)


class Tortoise(TortoiseOnCodes):
    def __init__(self, sizes: Sizes) -> None:
        super().__init__(sizes)
        self.spectrogram = MelSpectrogram(
            RATE, 1024, hop_length=HOP, f_max=8000, n_mels=BANDS, norm="slaney"
        )
        self.norms = torch.full((BANDS, 1), -5.0)
        self.dvae = make_dvae(sizes.codes - 2).eval()

    def mel(self, audio: Tensor) -> Tensor:
        return self.spectrogram(audio).clamp(min=1e-5).log() / self.norms

    def losses(self, micro_batch: Batch) -> dict[str, Tensor]:
        with torch.no_grad():
            windows = self.mel(micro_batch["conditioning"])
            codes = self.dvae.get_codebook_indices(self.mel(micro_batch["wav"])).clone()
        made = {"paired_conditioning_mel": windows, "paired_mel_codes": codes}
        return super().losses(micro_batch | made)


def make(shape: Shape) -> Peer:
    return Tortoise(Sizes(shape.layers))
