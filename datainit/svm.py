"""The linear SVM that the paper quotes for MNIST."""

from typing import Any

import numpy as np
from sklearn.svm import LinearSVC

from datainit.data.images import ImageSet
from datainit.data.splits import Split
from datainit.modules import as_input

PENALTIES = (0.003, 0.03, 0.3)
TEST_PARTS = 5  # The fit has no seed to vary, so its interval comes from the test digits.


def linear_svm(data: ImageSet, rows: Split) -> dict[str, Any]:
    """Its accuracy on each fifth of the test images, with the C that validation chose."""
    training, validation, (pixels, labels) = (
        (as_input(images).flatten(1).numpy(), labels.numpy())
        for images, labels in map(data.pair, rows)
    )
    fitted = [
        LinearSVC(C=penalty, dual=True, tol=0.1, random_state=0).fit(*training)
        for penalty in PENALTIES
    ]
    best = max(fitted, key=lambda svm: svm.score(*validation))
    right = np.random.default_rng(0).permutation(best.predict(pixels) == labels)
    accuracies = [float(part.mean()) for part in np.array_split(right, TEST_PARTS)]
    return {"train": len(rows.train), "C": best.C, "accuracies": accuracies}
