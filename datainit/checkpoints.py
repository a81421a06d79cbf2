"""A trained network with what it takes to use it on a new photo."""

import io
import os
import pickle
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import nn

from datainit import models
from datainit.data.decode import decode_all
from datainit.data.files import single
from datainit.errors import InputError
from datainit.seeding import seeded_globals
from datainit.training.loop import predict

FORMAT = 1


@dataclass
class Classifier:
    model: nn.Module
    classes: list[str]
    shape: Sequence[int]  # Channels, height, width.
    network: str
    width: int

    def predict(self, photo: str | os.PathLike[str]) -> dict[str, float]:
        """Each class's probability, highest first. The photo is read as the training ones were."""
        channels, height, width = self.shape
        if not Path(photo).is_file():
            raise InputError(f"{photo} is not a file.")
        pixels = decode_all([single(Path(photo))], (height, width), grey=channels == 1)
        images = torch.from_numpy(pixels).expand(-1, channels, -1, -1)
        shares = predict(self.model, images, precision="fp32").softmax(1)[0]
        return {self.classes[i]: shares[i].item() for i in shares.argsort(descending=True)}

    def to_bytes(self) -> bytes:
        weights = {name: value.cpu() for name, value in self.model.state_dict().items()}
        content = vars(self) | {"format": FORMAT, "model": weights, "shape": list(self.shape)}
        torch.save(content, buffer := io.BytesIO())
        return buffer.getvalue()


def load_classifier(path: str | os.PathLike[str], network: str | None = None) -> Classifier:
    """Open a checkpoint that `datainit compare` or a study wrote. It runs no code of its own.

    If its network came from "package.module:function", name that function again as `network`.
    """
    try:
        stored = torch.load(path, map_location="cpu", weights_only=True)
    except (OSError, RuntimeError, EOFError, pickle.UnpicklingError) as error:
        raise InputError(f"{path} is not a readable checkpoint: {error}") from error
    if not isinstance(stored, dict) or stored.pop("format", None) != FORMAT:
        raise InputError(f"{path} is not a checkpoint that this version of datainit can read.")
    if ":" in stored["network"] and network is None:
        raise InputError(f"{path} needs your own code: pass network={stored['network']!r}.")
    blank = torch.zeros(2, *stored["shape"])
    with seeded_globals(0, "model"):
        model = models.build(
            network or stored["network"], blank, len(stored["classes"]), stored["width"]
        )
    model.load_state_dict(stored.pop("model"))
    return Classifier(model.eval(), **stored)
