"""A generative adversarial network (Goodfellow et al. 2014) of the label that has too few rows."""

from collections.abc import Iterator

import torch
from torch.nn.functional import softplus

from fedfair.resampling.generative import Draw, Generative, perceptron

_HIDDEN = 64
_GENERATOR_RATE, _CRITIC_RATE = 1e-3, 3e-3
_BETAS = (0.5, 0.9)


class Gan(Generative):
    def learn(self, batches: Iterator[torch.Tensor], width: int) -> Draw:
        generator, critic = perceptron(width, _HIDDEN, width), perceptron(width, _HIDDEN, 1)
        generator_steps = torch.optim.Adam(
            generator.parameters(), _GENERATOR_RATE, _BETAS, fused=True
        )
        critic_steps = torch.optim.Adam(critic.parameters(), _CRITIC_RATE, _BETAS, fused=True)

        def draw(rows: int) -> torch.Tensor:
            # Starting from independent columns, it cannot begin by collapsing onto a few rows.
            noise = torch.randn(rows, width)
            return noise + generator(noise)

        for batch in batches:
            drawn = draw(len(batch))
            critic_steps.zero_grad()
            (softplus(-critic(batch)) + softplus(critic(drawn.detach()))).mean().backward()
            critic_steps.step()
            generator_steps.zero_grad()
            softplus(-critic(drawn)).mean().backward()
            generator_steps.step()
        return draw
