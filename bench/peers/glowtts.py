"""Glow-TTS's step, on Coqui's port of the model, set to the original's base_blank.json."""

import torch
from torch import Tensor
from TTS.tts.configs.glow_tts_config import GlowTTSConfig
from TTS.tts.layers.losses import GlowTTSLoss
from TTS.tts.models.glow_tts import GlowTTS

from bench.common.shapes import BANDS, Shape
from bench.peers.base import Batch, OneLossPeer, Peer

SYMBOLS = 149


class Glow(OneLossPeer):
    low_memory_micro_batch = 4

    def __init__(self) -> None:
        config = GlowTTSConfig(data_dep_init_steps=0)
        config.encoder_params["rel_attn_window_size"] = 4  # Coqui's default has none
        self.model = GlowTTS(config)
        width = config.hidden_channels_enc
        self.model.encoder.emb = torch.nn.Embedding(SYMBOLS, width)  # in place of its alphabet's
        torch.nn.init.normal_(self.model.encoder.emb.weight, std=width**-0.5)
        self.criterion = GlowTTSLoss()
        # The rate is about that of the warm-up's first steps.
        self.optimizer = torch.optim.Adam(self.model.parameters(), 1e-6, (0.9, 0.98), 1e-9)

    def batch(self, shape: Shape) -> Batch:
        return {
            "x": torch.randint(SYMBOLS, (shape.clips, shape.symbols)),
            "x_lengths": torch.full((shape.clips,), shape.symbols),
            "y": torch.randn(shape.clips, BANDS, shape.frames),
            "y_lengths": torch.full((shape.clips,), shape.frames),
        }

    def losses(self, micro_batch: Batch) -> dict[str, Tensor]:
        symbols, frames = micro_batch["x_lengths"], micro_batch["y_lengths"] // 2 * 2
        out = self.model(micro_batch["x"], symbols, micro_batch["y"].transpose(1, 2), frames)
        flow = [out[name] for name in ("z", "y_mean", "y_log_scale", "logdet")]
        durations = out["total_durations_log"].expm1()  # Coqui adds 1 where the original adds 1e-8
        wanted = (1e-8 + durations).log() * (durations > 0)
        found = self.criterion(*flow, frames, out["durations_log"], wanted, symbols)
        return {"total": found["loss"], "mle": found["log_mle"], "duration": found["loss_dur"]}

    def clip_gradients(self) -> None:
        gradients = [p.grad for p in self.model.parameters() if p.grad is not None]
        torch.nn.utils.get_total_norm(gradients)  # the original logs it
        torch.nn.utils.clip_grad_value_(self.model.parameters(), 5)


def make(_: Shape) -> Peer:
    return Glow()
