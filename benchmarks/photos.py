"""Test photos: random crops of the two that ship with scikit-learn."""

from collections.abc import Iterator

import numpy as np
import torch
from PIL import Image
from sklearn.datasets import load_sample_images


def crops(count: int, width: int, height: int) -> Iterator[Image.Image]:
    photos = [Image.fromarray(pixels) for pixels in load_sample_images().images]
    random = np.random.default_rng(0)
    for index in range(count):
        left, top, right, bottom = random.uniform(0, 100, 4)
        photo = photos[index % 2]
        box = (left, top, photo.width - right, photo.height - bottom)
        yield photo.resize((width, height), Image.Resampling.BILINEAR, box)


def photo_batch(count: int, side: int) -> torch.Tensor:
    pixels = np.stack([np.asarray(crop) for crop in crops(count, side, side)])
    return torch.from_numpy(pixels).permute(0, 3, 1, 2).contiguous()
