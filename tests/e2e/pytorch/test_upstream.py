"""Checkpoints that real PyTorch writes and reads. Run as: test_upstream.py PROGRAM

PyTorch takes each small reference case through its steps, and saves before each. Voicefit goes on
from that file, and must give the original's recorded losses and PyTorch's update. Its export of
the last state must then be what PyTorch saved.
"""

import json
import struct
import subprocess
import sys
import tempfile
import unittest
from collections import OrderedDict
from pathlib import Path

import numpy as np
import torch
import trainers

PROGRAM = Path(sys.argv.pop(1)).resolve()
CASES = Path(__file__).resolve().parents[2] / "reference"
# Before version 2, `weights_only` refuses any float that is not in a tensor.
RESTRICTS_ALL = not torch.__version__.startswith("1.")


def read_safetensors(path):
    data = path.read_bytes()
    start = 8 + struct.unpack_from("<Q", data)[0]
    header = json.loads(data[8:start])
    header.pop("__metadata__", None)
    tensors = {}
    for name, entry in header.items():
        first, end = (start + offset for offset in entry["data_offsets"])
        tensors[name] = torch.tensor(np.frombuffer(data[first:end], "<f4")).view(entry["shape"])
    return tensors


def write_safetensors(path, tensors, notes):
    header, data = {"__metadata__": notes}, bytearray()
    for name, tensor in tensors.items():
        offsets = [len(data), len(data) + 4 * tensor.numel()]
        header[name] = {"dtype": "F32", "shape": tensor.shape, "data_offsets": offsets}
        data += tensor.numpy().tobytes()
    text = json.dumps(header).encode()
    path.write_bytes(struct.pack("<Q", len(text)) + text + data)


def starting_tensor(key, shape, centre, spread):
    """By the rule of reference/README.md: SplitMix64, seeded with the key's FNV-1a hash."""
    seed = 0xCBF29CE484222325
    for byte in key.encode():
        seed = (seed ^ byte) * 0x100000001B3 % 2**64
    word = np.uint64
    x = np.arange(1, np.prod(shape) + 1, dtype=word) * word(0x9E3779B97F4A7C15) + word(seed)
    x = (x ^ x >> word(30)) * word(0xBF58476D1CE4E5B9)
    x = (x ^ x >> word(27)) * word(0x94D049BB133111EB)
    signed = ((x ^ x >> word(31)) >> word(40)) / 2**23 - 1
    return torch.tensor(centre + spread * signed, dtype=torch.float32).view(shape)


def order_of(case):
    """Both of a case's lists are in the state dict's order, and each lacks a few tensors."""
    order = list(case["weights"])
    place = len(order)
    for key in reversed(case["tensors"]):
        kind, _, name = key.partition("/")
        if kind == "update" and name in order:
            place = order.index(name)
        elif kind == "update":
            order.insert(place, name)
    return order


class Exchange(unittest.TestCase):
    def open_case(self, model, kind):
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        self.folder, self.model, self.source = Path(scratch.name), model, CASES / f"{model}-small"
        self.case = json.loads((self.source / "case.json").read_text())
        self.config = (self.source / "config.json").read_text()
        fixed = self.source / "fixed.safetensors"
        given = read_safetensors(fixed) if fixed.exists() else {}
        for name, rule in self.case["weights"].items():
            given.setdefault(name, starting_tensor(f"{self.case['seed']}:{name}", *rule))
        return kind(json.loads(self.config), {name: given[name] for name in order_of(self.case)})

    def voicefit(self, *arguments):
        done = subprocess.run(
            [PROGRAM, *arguments], cwd=self.folder, capture_output=True, text=True
        )
        self.assertEqual(done.returncode, 0, done.stderr)
        return done.stderr

    def save(self, files, zipped=True):
        for name, contents in files.items():
            (self.folder / name).parent.mkdir(exist_ok=True)
            torch.save(contents, self.folder / name, _use_new_zipfile_serialization=zipped)

    def replay(self, step, *flags):
        """Takes that step of the case, from 0, and checks its losses."""
        batch, config = self.source / "batch.safetensors", self.source / "config.json"
        common = ("--config", config, "--no-dropout", "--threads", "1", "--out", "result")
        self.voicefit("replay", self.model, batch, *common, *flags)
        result = read_safetensors(self.folder / "result")
        for name, loss in self.case["losses"].items():
            got = result[name].item()
            self.assertAlmostEqual(got, loss["values"][step], delta=loss["tolerance"][step])
        return result

    def take_step(self, trainer, result):
        """The updates may differ by a thousandth, and by the rounding of the weights."""
        trained = [name for name in trainer.weights if f"grad/{name}" in result]
        if not trainer.optimizers:
            trainer.begin(trained)
        before = {name: trainer.weights[name].clone() for name in trained}
        for name, weight in trainer.weights.items():
            if name in before:
                weight.grad = result[f"grad/{name}"]
            else:
                weight.copy_(result[f"weight/{name}"])
        trainer.update()
        for name, old in before.items():
            new = trainer.weights[name]
            allowed = 1e-3 * (new - old).norm() + 2**-22 * new.norm()
            self.assertLessEqual((result[f"weight/{name}"] - new).norm(), allowed, name)

    def export(self, trainer):
        """From a checkpoint as docs/files.md describes it."""
        tensors = dict(trainer.weights)
        for name, weight in trainer.weights.items():
            for state in (o.state[weight] for o in trainer.optimizers if weight in o.state):
                tensors[f"optimizer.mean.{name}"] = state["exp_avg"]
                tensors[f"optimizer.variance.{name}"] = state["exp_avg_sq"]
        notes = {"voicefit_format": "1", "model": self.model, "step": str(trainer.steps)}
        write_safetensors(self.folder / "ours", tensors, {**notes, "config": self.config})
        self.voicefit("export", "ours", "--out", "export/")

    def check_holds(self, got, want, place):
        """Versions of PyTorch differ in the keys of a group, so those may be absent."""
        if isinstance(want, OrderedDict):
            self.assertEqual(list(got), list(want), place)
        if isinstance(want, dict):
            optional = set(want) if "params" in want else set()
            self.assertLessEqual(set(want) - optional, set(got), place)
            for key in set(want) & set(got) - {"lr"}:
                self.check_holds(got[key], want[key], f"{place}.{key}")
        elif isinstance(want, list | tuple):
            self.assertEqual(len(got), len(want), place)
            for ours, theirs in zip(got, want, strict=True):
                self.check_holds(ours, theirs, place)
        elif isinstance(got, torch.Tensor):
            self.assertTrue(got.dtype == want.dtype and torch.equal(got, want), place)
        else:
            self.assertEqual(got, want, place)

    def load(self, path, only_tensors):
        return torch.load(self.folder / path, weights_only=RESTRICTS_ALL or only_tensors)

    def check_export(self, trainer):
        self.export(trainer)
        for name, want in trainer.files().items():
            only_tensors = bool(trainer.state) and name == trainer.main
            got = self.load(f"export/{name}", only_tensors)
            if isinstance(want, OrderedDict):  # this run never had Tortoise's masks
                want = trainer.state_dict()
            self.check_holds(got, want, name)
        saved = trainer.optimizers_in(self.load(f"export/{trainer.state or trainer.main}", False))
        for optimizer, state in zip(trainer.optimizers, saved, strict=True):
            rate = optimizer.param_groups[0]["lr"]
            optimizer.load_state_dict(state)
            if not isinstance(trainer, trainers.DeepVoice):  # which sets it before each step
                self.assertAlmostEqual(optimizer.param_groups[0]["lr"] / rate, 1, places=12)
        result = self.continue_without_case(f"export/{trainer.state or trainer.main}")
        self.take_step(trainer, result)

    def continue_without_case(self, path):
        batch = self.source / "batch.safetensors"
        self.voicefit(
            "replay", self.model, batch, "--continue", path, "--threads", "1", "--out", "r"
        )
        return read_safetensors(self.folder / "r")

    def check_steps(self, trainer):
        for step in range(3):
            self.save(trainer.files(), zipped=step != 1)
            start = (
                ("--continue", trainer.state or trainer.main) if step else ("--init", trainer.main)
            )
            self.take_step(trainer, self.replay(step, *start))

    def check_model(self, model, kind):
        trainer = self.open_case(model, kind)
        self.check_steps(trainer)
        self.check_export(trainer)
        return trainer

    def test_hifigan(self):
        self.check_model("hifigan", trainers.HifiGan)

    def test_glowtts(self):
        self.check_model("glowtts", trainers.GlowTts)

    def test_tacotron2(self):
        self.check_model("tacotron2", trainers.Tacotron)

    def test_deepvoice3(self):
        self.check_model("deepvoice3", trainers.DeepVoice)

    def test_tortoise(self):
        self.check_model("tortoise", trainers.Tortoise)

    def test_xtts(self):
        self.check_steps(self.open_case("xtts", trainers.Xtts))

    def test_xtts_with_one_group_and_coquis_own_config(self):
        """Which does not say how many batches make an update."""
        trainer = self.open_case("xtts", trainers.Xtts)
        trainer.config["optimizer_wd_only_on_weights"] = False
        coquis = {key: value for key, value in trainer.config.items() if key != "grad_accum_steps"}
        (self.folder / "config.json").write_text(json.dumps(coquis))
        self.save(trainer.files())
        one_group = "optimizer_wd_only_on_weights=false"
        self.take_step(trainer, self.replay(0, "--init", trainer.main, "--set", one_group))
        self.save(trainer.files())
        self.take_step(trainer, self.continue_without_case(trainer.main))
        said = self.voicefit("replay", "xtts", self.source / "batch.safetensors", "--continue", ".")
        self.assertIn("taking grad_accum_steps 2 from the checkpoint", said)

    def test_tortoise_gets_its_masks_back(self):
        trainer = self.open_case("tortoise", trainers.Tortoise)
        weights = trainer.files()[trainer.main]
        self.save({"first.pth": weights})
        (self.folder / "config.json").write_text(self.config)
        self.voicefit("export", "first.pth", "--out", "ours.safetensors")
        self.voicefit("export", "ours.safetensors", "--out", "again.pth")
        self.check_holds(self.load("again.pth", True), weights, "again.pth")

    def test_deep_voices_halves_make_a_whole(self):
        trainer = self.open_case("deepvoice3", trainers.DeepVoice)
        for half in ("seq2seq", "postnet"):
            self.save({f"step_{half}.pth": {"state_dict": trainer.state_dict(f"{half}.")}})
        self.replay(0, "--init", "step_seq2seq.pth")
        self.replay(0, "--init", "step_postnet.pth")

    def test_a_reset_optimizer_counts_from_its_own_start(self):
        trainer = self.open_case("deepvoice3", trainers.DeepVoice)
        (self.folder / "config.json").write_text(self.config)
        trainer.steps = 40
        for _ in range(2):
            self.save(trainer.files())
            self.take_step(trainer, self.continue_without_case(trainer.main))


if __name__ == "__main__":
    torch.set_num_threads(1)
    unittest.main()
