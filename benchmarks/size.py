"""The memory and time of fitting with a trained combiner, on many classes or rows."""

import argparse
import resource
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
from sklearn.naive_bayes import GaussianNB

from skvote import VotingCommitteeClassifier, VotingEnsembleClassifier

from .common import header, row

SIZES = [(20_000, 1000), (200_000, 100)]
KINDS = {
    "bag of 17": lambda **options: VotingEnsembleClassifier(GaussianNB(), **options),
    "committee of 5": lambda **options: VotingCommitteeClassifier(
        [(f"m{i}", GaussianNB(var_smoothing=10.0**-i)) for i in range(5)], **options
    ),
}


def fit(kind, combiner, n_rows, n_classes):
    """Return the seconds, the process's peak in GB, and the test accuracy."""
    # A tenth of the rows leaves two to a class, which draws warnings.
    warnings.simplefilter("ignore", UserWarning)
    rng = np.random.RandomState(0)
    y = np.arange(n_rows + 2000) % n_classes
    X = rng.normal(size=(n_classes, 10))[y] + rng.normal(0, 0.6, (len(y), 10))
    model = KINDS[kind](combiner=combiner, random_state=0)
    start = time.perf_counter()
    model.fit(X[:n_rows], y[:n_rows])
    seconds = time.perf_counter() - start
    kibibytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return seconds, kibibytes * 1024 / 1e9, model.score(X[n_rows:], y[n_rows:])


def in_new_process(*arguments):
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(fit, *arguments).result()


def main():
    parser = argparse.ArgumentParser("python -m benchmarks.size", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=KINDS, default=list(KINDS))
    titles = "rows", "classes", "combiner", "peak", "fit", "a tenth of the rows"
    print(header("members", *titles, "accuracy"))
    for kind in parser.parse_args().only:
        for n_rows, n_classes in SIZES:
            for combiner in ("sum", "blend", "auto", "selection"):
                seconds, peak, right = in_new_process(kind, combiner, n_rows, n_classes)
                tenth, _, _ = in_new_process(kind, combiner, n_rows // 10, n_classes)
                figures = f"{peak:.2f} GB", f"{seconds:.1f} s", f"{tenth:.1f} s"
                sizes = f"{n_rows:,}", f"{n_classes:,}"
                print(row(kind, *sizes, combiner, *figures, f"{right:.1%}"), flush=True)


if __name__ == "__main__":
    main()
