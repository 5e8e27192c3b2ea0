"""A variational autoencoder (Kingma and Welling 2014) of the label that has too few rows."""

from collections.abc import Iterator

import torch

from fedfair.resampling.generative import Draw, Generative, perceptron

_LATENT = 16
_HIDDEN = 64
_RATE = 5e-3


class Vae(Generative):
    def learn(self, batches: Iterator[torch.Tensor], width: int) -> Draw:
        encoder = perceptron(width, _HIDDEN, 2 * _LATENT)
        decoder = perceptron(_LATENT, _HIDDEN, width)
        log_noise = torch.full((width,), -0.5, requires_grad=True)
        parameters = [*encoder.parameters(), *decoder.parameters(), log_noise]
        optimizer = torch.optim.Adam(parameters, _RATE, fused=True)
        for batch in batches:
            mean, log_spread = encoder(batch).chunk(2, dim=1)
            rebuilt = decoder(mean + log_spread.exp() * torch.randn_like(mean))
            misfit = ((batch - rebuilt) / log_noise.exp()).square() / 2 + log_noise
            divergence = (mean.square() + (2 * log_spread).exp()) / 2 - log_spread
            optimizer.zero_grad()
            ((misfit.sum() + divergence.sum()) / len(batch)).backward()
            optimizer.step()

        def draw(rows: int) -> torch.Tensor:
            return decoder(torch.randn(rows, _LATENT)) + log_noise.exp() * torch.randn(rows, width)

        return draw
