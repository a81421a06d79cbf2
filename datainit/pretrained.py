"""The pretrained VGG-16 of the paper's Figure 2."""

import torch
from torch import nn

from datainit.errors import InputError
from datainit.models import Standardize

REPOSITORY = "timm/vgg16.tv_in1k"  # torchvision's ImageNet weights, 550 MB.
IMAGENET_MEAN, IMAGENET_STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


def vgg16_features() -> nn.Sequential:
    """Its convolutions, for pixels in [0, 1]. The weights are downloaded once."""
    from huggingface_hub import hf_hub_download
    from safetensors import safe_open
    from torchvision.models import vgg

    try:
        path = hf_hub_download(REPOSITORY, "model.safetensors")
    except OSError as error:
        raise InputError(f"{REPOSITORY} could not be downloaded: {error}") from error
    features = vgg.make_layers(vgg.cfgs["D"])
    with safe_open(path, "pt") as stored:
        features.load_state_dict(
            {name: stored.get_tensor(f"features.{name}") for name in features.state_dict()}
        )
    scaling = Standardize(torch.zeros(2, 3, 1, 1))
    scaling.mean.view(-1).copy_(torch.tensor(IMAGENET_MEAN))
    scaling.std.view(-1).copy_(torch.tensor(IMAGENET_STD))
    return nn.Sequential(scaling, *features).eval()
