"""What a filter or a class responds to, by gradient ascent on the input."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from datainit.modules import in_mode, placement
from datainit.seeding import generator
from datainit.training.augment import augment, draw_moves
from datainit.training.hardware import reusing_memory

RATE = 0.06
START_NOISE = 0.1
UNIT_FREQUENCY = 0.2  # Cycles a pixel; slower waves are amplified, and faster ones damped.
COLOUR_SHARE = 0.35  # In photos, brightness varies about three times as much as hue.


def preferred_images(
    model: nn.Module,
    units: list[int],
    start: Tensor,
    steps: int = 100,
    jitter: int = 2,
    smoothness: float = 1.0,
    restraint: float = 0.0,
    seed: int = 0,
) -> Tensor:
    """For each unit, the C×H×W image `start`, changed so as to raise that channel or logit.

    Plain ascent gives noise. So the change is kept as a spectrum that falls as frequency to the
    power `smoothness`, the image is shifted by up to `jitter` pixels at each step, and `restraint`
    pulls it back towards `start`. Pixels lie in [0, 1].
    """
    device, dtype = placement(model)
    random, count = generator(seed, "ascent"), len(units)
    spectrum = torch.fft.rfft2(torch.randn(count, *start.shape, generator=random), norm="ortho")
    spectrum = (START_NOISE * torch.view_as_real(spectrum)).requires_grad_()
    optimizer = torch.optim.Adam([spectrum], RATE)
    with in_mode(model, training=False), torch.enable_grad(), reusing_memory():
        for _ in range(steps):
            images = _pixels(spectrum, start, smoothness)
            shifted = augment(images, draw_moves(count, jitter, False, random))
            responses = _responses(model(shifted.to(device, dtype)), units).cpu()
            (pull,) = torch.autograd.grad(responses.sum(), images)
            # At unit length, one restraint suits networks whose outputs differ in scale.
            pull = F.normalize(pull.flatten(1)).view_as(pull) * pull[0].numel() ** 0.5
            optimizer.zero_grad()
            images.backward(restraint * (images.detach() - start) - pull)
            optimizer.step()
    return _pixels(spectrum.detach(), start, smoothness)


def _pixels(spectrum: Tensor, start: Tensor, smoothness: float) -> Tensor:
    _, height, width = start.shape
    frequency = torch.fft.fftfreq(height)[:, None].hypot(torch.fft.rfftfreq(width))
    scale = (UNIT_FREQUENCY / frequency.clamp(min=2 / min(height, width))) ** smoothness
    waves = torch.fft.irfft2(torch.view_as_complex(spectrum) * scale, (height, width), norm="ortho")
    brightness = waves.mean(1, keepdim=True)
    waves = brightness + COLOUR_SHARE * (waves - brightness)
    return (waves + start.logit(0.01)).sigmoid()


def _responses(output: Tensor, units: list[int]) -> Tensor:
    """Each image's own unit: a logit, or a channel's mean after a ReLU.

    The ReLU leaks a little, or a filter that is silent at the start would give no gradient.
    """
    own = output[range(len(units)), units]
    return own if own.ndim == 1 else F.leaky_relu(own, 0.1).flatten(1).mean(1)
