"""The names that readers see, the same in every figure and table."""

PUBLISHED_SOURCE = "Published records"
METHOD_NAMES = {
    "eigen": "eigen (this project)",
    "statistics": "Algorithm 2",
    "statistics-covariance": "Algorithm 2, covariance",
    "statistics-scalar": "Algorithm 2, scalar",
    "pca": "Algorithm 1 (PCA)",
    "pca-he": "Algorithm 1, He's norm",
    "pca-unit": "Algorithm 1, unit variance",
    "he": "He",
    "he-zero": "He, zero classifier",
    "xavier": "Xavier",
    "orthogonal": "Orthogonal",
    "torch": "PyTorch default",
    "lsuv": "LSUV",
    "ablation-axes": "Principal axes, not draws",
    "ablation-whitened": "+ whitened (Krähenbühl's PCA)",
    "ablation-mirrored": "+ mirrored",
    "ablation-zero": "+ zero classifier",
    "ablation-fitted": "+ fitted classifier",
    "ablation-focused": "+ favoured centre",
    "ablation-first-layer": "Whitened first layer alone",
}
NETWORK_NAMES = {
    "convnet": "4 convolutions + dense",
    "convnet-bn": "4 convolutions, BatchNorm",
    "keras": "3 convolutions + dense",
    "deep": "11 plain convolutions",
    "resnet": "3 residual blocks",
}
DATASET_NAMES = {
    "mnist": "MNIST",
    "mnist-sample": "MNIST sample",
    "clutter": "Cluttered digits",
    "cifar10": "CIFAR-10",
    "bees": "Bees",
    "drivers": "Drivers",
}
METRIC_NAMES = {"accuracy": "accuracy", "balanced_accuracy": "balanced accuracy", "auc": "AUC"}
OPTIMIZER_NAMES = {"adam": "Adam", "sgd": "SGD"}
PIXEL_NAMES = {"0-255": "pixels 0–255", "0-1": "pixels 0–1", "standardised": "standardised"}


def method_name(method: str) -> str:
    return METHOD_NAMES.get(method, method)
