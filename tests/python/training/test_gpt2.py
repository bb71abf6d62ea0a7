"""A GPT-2-shaped model follows the loss that it has with PyTorch's calls. On the CPU it is tiny.

The optimizer is SGD, since Adam would hide a wrong factor.
"""

import functools

import pytest
import torch
from gpt2 import GPT2
from gradients import DEVICE, ON_GPU

from blasd.torch import clip_grad_norm_, unscale_and_clip_

STEPS = 50
WARM_UP_STEPS = 3
MAX_NORM = 0.25
FIRST_SCALE = 2.0**24  # The first steps overflow, and are skipped.
SIZES = {} if ON_GPU else {"vocabulary": 101, "positions": 32, "width": 32, "heads": 2, "layers": 2}


class Trainer:
    def __init__(self, precision):
        torch.manual_seed(0)
        with torch.device(DEVICE):
            self.model = GPT2(**SIZES).to(torch.bfloat16 if precision == "bf16" else torch.float32)
            self.batches = torch.randint(50, (2, 4, 33))
            self.scale = torch.tensor(FIRST_SCALE)
        self.is_scaled = precision == "f16"
        self.scaler = torch.amp.GradScaler(DEVICE, FIRST_SCALE, enabled=self.is_scaled)
        self.optimizer = torch.optim.SGD(
            self.model.parameters(), lr=0.04, fused=self.is_scaled or None
        )

    def loss(self, text):
        self.optimizer.zero_grad()
        with torch.autocast(DEVICE, torch.float16, self.is_scaled, cache_enabled=False):
            return self.model(text)

    def step_by_pytorch(self, text):
        loss = self.loss(text)
        self.scaler.scale(loss).backward()
        self.scaler.unscale_(self.optimizer)
        norm = torch.nn.utils.clip_grad_norm_(self.model.parameters(), MAX_NORM)
        self.scaler.step(self.optimizer)
        self.scaler.update()
        return torch.stack([loss.detach(), norm.float()])

    def step_by_blasd(self, text):
        loss = self.loss(text)
        if self.is_scaled:
            (loss * self.scale).backward()
            norm, found_inf = unscale_and_clip_(self.model.parameters(), 1 / self.scale, MAX_NORM)
            self.optimizer.found_inf = found_inf
            self.scale *= 1 - found_inf / 2
        else:
            loss.backward()
            norm = clip_grad_norm_(self.model.parameters(), MAX_NORM)
        self.optimizer.step()
        return torch.stack([loss.detach(), norm])

    def run(self, step, steps):
        return [step(self.batches[i % 2]) for i in steps]

    def run_captured(self):
        side = torch.cuda.Stream()
        side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side):
            history = self.run(self.step_by_blasd, range(WARM_UP_STEPS))
        torch.cuda.current_stream().wait_stream(side)

        text, graph = self.batches[0].clone(), torch.cuda.CUDAGraph()
        self.optimizer.zero_grad()
        with torch.cuda.graph(graph):
            result = self.step_by_blasd(text)

        def replay(batch):
            text.copy_(batch)
            graph.replay()
            return result.clone()

        history += self.run(replay, range(WARM_UP_STEPS, STEPS))
        torch.cuda.synchronize()
        return history


@functools.cache
def by_pytorch(precision):
    trainer = Trainer(precision)
    return torch.stack(trainer.run(trainer.step_by_pytorch, range(STEPS))).cpu().T


@pytest.mark.parametrize("mode", ["eager", "captured"] if ON_GPU else ["eager"])
@pytest.mark.parametrize("precision", ["f32", "bf16", "f16"])
def test_fifty_steps(precision, mode):
    trainer = Trainer(precision)
    if mode == "captured":
        history = trainer.run_captured()
    else:
        history = trainer.run(trainer.step_by_blasd, range(STEPS))
    losses, norms = torch.stack(history).cpu().T
    their_losses, their_norms = by_pytorch(precision)
    print(
        f"loss {losses[0]:.4f} to {losses[-2]:.4f}, {(losses - their_losses).abs().max():.1e} off"
    )

    taken = their_norms.isfinite()
    assert torch.equal(norms.isfinite(), taken)
    assert taken[0] != (precision == "f16")
    assert (norms[taken] > MAX_NORM).sum() > STEPS / 2
    assert losses[-2] < losses[0] - 0.05
    tolerance = 1e-3 if precision == "f32" else 5e-3
    torch.testing.assert_close(losses, their_losses, rtol=tolerance, atol=0)
    torch.testing.assert_close(norms[taken], their_norms[taken], rtol=10 * tolerance, atol=0)
