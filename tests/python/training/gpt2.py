"""GPT-2's shape in plain torch.nn."""

import torch
from torch import nn
from torch.nn.functional import cross_entropy, gelu, scaled_dot_product_attention


class Block(nn.Module):
    def __init__(self, width, heads):
        super().__init__()
        self.heads = heads
        self.ln_1, self.ln_2 = nn.LayerNorm(width), nn.LayerNorm(width)
        self.attention, self.attention_out = nn.Linear(width, 3 * width), nn.Linear(width, width)
        self.up, self.down = nn.Linear(width, 4 * width), nn.Linear(4 * width, width)

    def forward(self, x):
        qkv = self.attention(self.ln_1(x)).unflatten(-1, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        mixed = scaled_dot_product_attention(*qkv, is_causal=True)
        x = x + self.attention_out(mixed.transpose(1, 2).flatten(2))
        return x + self.down(gelu(self.up(self.ln_2(x))))


class GPT2(nn.Module):
    """With the default sizes, it has GPT-2's 148 tensors. It gives the loss."""

    def __init__(self, vocabulary=50257, positions=1024, width=768, heads=12, layers=12):
        super().__init__()
        self.tokens = nn.Embedding(vocabulary, width)
        self.positions = nn.Embedding(positions, width)
        self.blocks = nn.Sequential(*(Block(width, heads) for _ in range(layers)))
        self.ln_f = nn.LayerNorm(width)
        for parameter in self.parameters():
            if parameter.ndim == 2:
                nn.init.normal_(parameter, std=0.02)

    def forward(self, text):
        places = torch.arange(text.shape[1] - 1, device=text.device)
        x = self.ln_f(self.blocks(self.tokens(text[:, :-1]) + self.positions(places)))
        logits = x @ self.tokens.weight.T
        return cross_entropy(logits.float().flatten(0, 1), text[:, 1:].flatten())
