"""How each original trainer updates and saves, on plain tensors whose gradients are given."""

from collections import Counter, OrderedDict

import numpy as np
import torch


class Trainer:
    """`weights` is in the order of the original's state dicts; `trained` names its parameters."""

    main = ""  # the file with the weights, as an export after three steps names it
    state = None  # the one with the optimizers, if that is another

    def __init__(self, config, weights):
        self.config, self.weights, self.steps = config, weights, 0
        self.optimizers = []

    def state_dict(self, prefix=""):
        chosen = (name for name in self.weights if name.startswith(prefix))
        return OrderedDict((name[len(prefix) :], self.weights[name]) for name in chosen)

    def parameters(self, trained, prefix=""):
        return [self.weights[name] for name in trained if name.startswith(prefix)]

    def set_rate(self, rate):
        for group in self.optimizers[0].param_groups:
            group["lr"] = rate

    def before_update(self):
        pass

    def update(self):
        self.before_update()
        for optimizer in self.optimizers:
            optimizer.step()
        self.steps += 1

    def clip_each_group(self, norm):
        for group in self.optimizers[0].param_groups:
            torch.nn.utils.clip_grad_norm_(group["params"], norm)

    def saved_optimizers(self):
        return [optimizer.state_dict() for optimizer in self.optimizers] or [None, None]

    def optimizers_in(self, saved):
        return [saved["optimizer"]]


class HifiGan(Trainer):
    main, state = "g_00000002", "do_00000002"

    def begin(self, trained):
        c = self.config
        judges = self.parameters(trained, "msd.") + self.parameters(trained, "mpd.")
        for parameters in (self.parameters(trained, "generator."), judges):
            adam = torch.optim.AdamW(parameters, c["learning_rate"], (c["adam_b1"], c["adam_b2"]))
            torch.optim.lr_scheduler.ExponentialLR(adam, c["lr_decay"])
            self.optimizers.append(adam)

    def files(self):
        rest = {"mpd": self.state_dict("mpd."), "msd": self.state_dict("msd.")}
        rest["optim_g"], rest["optim_d"] = self.saved_optimizers()
        rest.update(steps=self.steps - 1, epoch=0)
        return {self.main: {"generator": self.state_dict("generator.")}, self.state: rest}

    def optimizers_in(self, saved):
        return [saved["optim_g"], saved["optim_d"]]


class GlowTts(Trainer):
    main = "G_0.pth"

    def rate(self):
        train, count = self.config["train"], self.steps + 1
        share = np.min([count**-0.5, count * train["warmup_steps"] ** -1.5])
        return train["learning_rate"] * self.config["model"]["hidden_channels"] ** -0.5 * share

    def begin(self, trained):
        train = self.config["train"]
        adam = torch.optim.Adam(self.parameters(trained), self.rate(), train["betas"], train["eps"])
        self.optimizers = [adam]

    def update(self):
        torch.nn.utils.clip_grad_value_(self.optimizers[0].param_groups[0]["params"], 5)
        super().update()
        self.set_rate(self.rate())

    def files(self):
        saved = {"model": self.state_dict(), "iteration": 0}
        saved["optimizer"] = self.saved_optimizers()[0]
        return {self.main: {**saved, "learning_rate": self.config["train"]["learning_rate"]}}


class Tacotron(Trainer):
    main = "checkpoint_2"

    def begin(self, trained):
        rate, decay = self.config["learning_rate"], self.config["weight_decay"]
        self.optimizers = [torch.optim.Adam(self.parameters(trained), rate, weight_decay=decay)]

    def before_update(self):
        self.clip_each_group(self.config["grad_clip_thresh"])

    def files(self):
        weights = OrderedDict()
        for name, tensor in self.weights.items():
            weights[name] = tensor
            if name.endswith(".running_var"):
                weights[name.replace("running_var", "num_batches_tracked")] = torch.tensor(
                    self.steps
                )
        saved = {"iteration": self.steps - 1, "state_dict": weights}
        saved["optimizer"] = self.saved_optimizers()[0]
        return {self.main: {**saved, "learning_rate": self.config["learning_rate"]}}


class DeepVoice(Trainer):
    main = "checkpoint_step000000003.pth"

    def begin(self, trained):
        c = self.config
        betas = (c["adam_beta1"], c["adam_beta2"])
        self.optimizers = [torch.optim.Adam(self.parameters(trained), 1, betas, c["adam_eps"])]

    def before_update(self):
        share = (self.steps + 1) / self.config["lr_schedule_kwargs"]["warmup_steps"]
        self.set_rate(self.config["initial_learning_rate"] * np.minimum(share, share**-0.5))
        self.clip_each_group(self.config["clip_thresh"])

    def files(self):
        saved = {"state_dict": self.state_dict(), "optimizer": self.saved_optimizers()[0]}
        return {self.main: {**saved, "global_step": self.steps, "global_epoch": 0}}


class Tortoise(Trainer):
    main, state = "models/3_gpt.pth", "training_state/3.state"

    def begin(self, trained):
        settings = self.config["steps"]["gpt_train"]["optimizer_params"]
        decayed = {n for n in trained if self.weights[n].dim() > 1 and "embedding" not in n}
        groups = [
            {"params": self.parameters(sorted(decayed)), "weight_decay": settings["weight_decay"]},
            {"params": self.parameters(sorted(set(trained) - decayed)), "weight_decay": 0},
        ]
        betas = (settings["beta1"], settings["beta2"])
        self.optimizers = [torch.optim.AdamW(groups, settings["lr"], betas)]

    def before_update(self):
        train = self.config["train"]
        if self.steps + 2 in train["gen_lr_steps"]:
            self.set_rate(self.optimizers[0].param_groups[0]["lr"] * train["lr_gamma"])
        self.clip_each_group(self.config["steps"]["gpt_train"]["clip_grad_eps"])

    def files(self):
        tables = ("mel_pos_embedding.emb.weight", "text_pos_embedding.emb.weight")
        positions = sum(len(self.weights[table]) for table in tables)
        mask = torch.ones(1, 1, positions, positions, dtype=torch.uint8).tril()
        weights = OrderedDict()
        for name, tensor in self.weights.items():
            if name.endswith("c_attn.weight"):
                weights[name.replace("c_attn.weight", "bias")] = mask
                weights[name.replace("c_attn.weight", "masked_bias")] = torch.tensor(-1e4)
            weights[name] = tensor
        milestones = Counter(self.config["train"]["gen_lr_steps"])
        state = {"epoch": 0, "iter": self.steps, "optimizers": self.saved_optimizers()[:1]}
        state["schedulers"] = [{"milestones": milestones, "last_epoch": self.steps + 1}]
        return {self.main: weights, self.state: state}

    def optimizers_in(self, saved):
        return saved["optimizers"]


class Xtts(Trainer):
    main = "checkpoint_6.pth"

    def begin(self, trained):
        c = self.config
        groups = [{"params": self.parameters(trained)}]
        if c["optimizer_wd_only_on_weights"]:
            matrices = {n for n in trained if self.weights[n].dim() > 1 and "embedding" not in n}
            decayed = matrices | {"gpt.conditioning_perceiver.norm.gamma"}
            groups = [
                {"params": self.parameters(sorted(decayed))},
                {"params": self.parameters(sorted(set(trained) - decayed)), "weight_decay": 0},
            ]
        self.optimizers = [torch.optim.AdamW(groups, c["lr"], **c["optimizer_params"])]
        self.scheduler = torch.optim.lr_scheduler.MultiStepLR(
            self.optimizers[0], **c["lr_scheduler_params"]
        )

    def update(self):
        torch.nn.utils.clip_grad_norm_(self.weights.values(), self.config["grad_clip"])
        super().update()
        self.scheduler.step()

    def files(self):
        model = {f"xtts.{name}": weight for name, weight in self.weights.items()}
        for unused in "dvae.codebook.embed", "xtts.gpt.gpt.wte.weight", "torch_mel_spectrogram_.fb":
            model[unused] = torch.zeros(2)
        saved = {"model": model, "optimizer": self.saved_optimizers()[:1], "config": self.config}
        batches = self.steps * self.config["grad_accum_steps"]
        return {self.main: {**saved, "step": batches, "epoch": 0, "date": "May 1"}}
