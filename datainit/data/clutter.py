"""Digits at random places on striped, littered backgrounds, with a mask for each digit.

Outside the test part, the stripes' angle usually gives the class away. In it, the angle is random.
"""

import numpy as np
import torch
from torch.nn import functional as F

from datainit.data.images import ImageSet
from datainit.seeding import generator

SIDE = 40
TELLING_SHARE = 0.9  # Of the backgrounds outside the test part; the others are random.
STRIPE_PIXELS, STRIPE_LEVEL = 6, 0.2
SCRAPS, SCRAP_SIDE, SCRAP_LEVEL = 4, 6, 0.7
MASK_MARGIN = 2


def cluttered(digits: ImageSet) -> ImageSet:
    assert digits.parts is not None
    random, count, classes = generator(0, "clutter"), len(digits), len(digits.classes)
    ink = digits.images[:, 0] / 255
    objects = _placed(ink, random)

    telling = torch.rand(count, generator=random) < TELLING_SHARE
    telling &= torch.from_numpy(digits.parts != "test")
    shown = torch.where(telling, digits.labels, torch.randint(classes, (count,), generator=random))
    angle = (torch.pi * shown / classes)[:, None, None]
    across = angle.cos() * torch.arange(SIDE)[:, None] + angle.sin() * torch.arange(SIDE)
    phase = torch.rand(count, 1, 1, generator=random)
    background = STRIPE_LEVEL * (1 + torch.sin(2 * torch.pi * (across / STRIPE_PIXELS + phase))) / 2

    donors = np.flatnonzero(digits.parts != "test")  # No test digit lends a scrap.
    middle = slice((ink.shape[1] - SCRAP_SIDE) // 2, (ink.shape[1] + SCRAP_SIDE) // 2)
    for _ in range(SCRAPS):
        scraps = ink[donors[torch.randint(len(donors), (count,), generator=random)], middle, middle]
        background = background.maximum(SCRAP_LEVEL * _placed(scraps, random))

    images = (255 * background.maximum(objects)).round().byte()[:, None]
    masks = F.max_pool2d(objects, 2 * MASK_MARGIN + 1, 1, MASK_MARGIN) > 0.5
    return ImageSet(images, digits.labels, digits.classes, parts=digits.parts, masks=masks)


def _placed(tiles: torch.Tensor, random: torch.Generator) -> torch.Tensor:
    """Each square tile at a random place on a blank canvas."""
    count, side, _ = tiles.shape
    top, left = torch.randint(SIDE - side + 1, (2, count, 1), generator=random) + torch.arange(side)
    canvas = torch.zeros(count, SIDE, SIDE)
    canvas[torch.arange(count)[:, None, None], top[:, :, None], left[:, None]] = tiles
    return canvas
