"""The loops that people write by hand, with our loop's optimizer and schedule."""

import sys
from collections.abc import Iterable, Iterator
from itertools import chain, count, islice

import torch
from PIL import Image
from torch import Tensor, nn
from torch.utils.data import DataLoader, Dataset
from torchvision import transforms

from datainit.training.loop import SCHEDULES, predict

BATCH = 64
Pair = tuple[Tensor, Tensor]
# The rivals' fastest start: by default each worker would spend seconds importing torch.
WORKER_START = "fork" if sys.platform == "linux" else None


class Pictures(Dataset[Pair]):
    """Arrays in memory that pass through Pillow, as in torchvision's CIFAR10."""

    def __init__(self, images: Tensor, labels: Tensor) -> None:
        self.images, self.labels = images.permute(0, 2, 3, 1).contiguous().numpy(), labels
        self.transform = transforms.ToTensor()

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, index: int) -> Pair:
        return self.transform(Image.fromarray(self.images[index])), self.labels[index]


def from_loader(pictures: Pictures, cuda: bool = False) -> Iterator[Pair]:
    loader = DataLoader(
        pictures, BATCH, shuffle=True, num_workers=2, pin_memory=cuda, persistent_workers=True,
        multiprocessing_context=WORKER_START,
    )  # fmt: skip
    return chain.from_iterable(loader for _ in count())


def from_memory(floats: Tensor, labels: Tensor) -> Iterator[Pair]:
    while True:
        for rows in torch.randperm(len(labels)).split(BATCH):
            yield floats[rows], labels[rows]


def plain_loop(model: nn.Module, batches: Iterable[Pair], steps: int, lr: float) -> None:
    device = next(model.parameters()).device
    optimizer = torch.optim.Adam(model.parameters(), lr)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimizer, lambda step: SCHEDULES["one-cycle"]((step + 0.5) / steps)
    )
    for images, labels in islice(batches, steps):
        optimizer.zero_grad()
        loss = nn.functional.cross_entropy(model(images.to(device)), labels.to(device))
        loss.backward()
        optimizer.step()
        schedule.step()
    loss.item()  # Waits for the device.


def accuracy(model: nn.Module, images: Tensor, labels: Tensor) -> float:
    return (predict(model, images).argmax(1) == labels).double().mean().item()
