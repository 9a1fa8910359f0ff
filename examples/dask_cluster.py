"""Fit the members on a Dask cluster. Needs the `dask` extra.

Workers need skvote installed. Each worker thread gets one task, with a share of the
members and one copy of X. The scheduler keeps that task, so if a worker dies its share
is fitted again elsewhere. X must fit in the memory of the scheduler and of each worker;
Dask may warn that the task is large. The progress bar moves only at the end.
"""

from dask.distributed import Client, LocalCluster
from joblib import parallel_config
from sklearn.datasets import load_digits

from skvote import VotingEnsembleClassifier

if __name__ == "__main__":
    X, y = load_digits(return_X_y=True)
    model = VotingEnsembleClassifier(
        n_estimators=50, oob_score=True, n_jobs=-1, random_state=0
    )
    # For a real cluster, give Client the scheduler's address instead.
    cluster = LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
    )
    with cluster, Client(cluster), parallel_config("dask"):
        model.fit(X, y)
    print(f"out-of-bag accuracy: {model.oob_score_:.3f}")
