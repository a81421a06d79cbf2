"""The linear SVM that the paper quotes for MNIST."""

from sklearn.svm import LinearSVC

from datainit.data.images import ImageSet
from datainit.data.splits import Split
from datainit.modules import as_input

PENALTIES = (0.003, 0.03, 0.3)


def linear_svm(data: ImageSet, rows: Split) -> tuple[float, float]:
    """The test accuracy of a linear SVM on pixels, and the C that validation chose for it."""
    training, validation, test = (
        (as_input(images).flatten(1).numpy(), labels.numpy())
        for images, labels in map(data.pair, rows)
    )
    fitted = [
        LinearSVC(C=penalty, dual=True, tol=0.1, random_state=0).fit(*training)
        for penalty in PENALTIES
    ]
    best = max(fitted, key=lambda svm: svm.score(*validation))
    return float(best.score(*test)), best.C
