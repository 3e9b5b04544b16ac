"""LIBSVM's side of bench/losses.R, through scikit-learn."""

import time

import numpy as np
from sklearn.svm import SVC

Array = np.ndarray


def fixed(x: Array, y: Array, new: Array, truth: Array, setting: Array) -> dict[str, float]:
    """The seconds to fit at one bandwidth and cost, and the errors on new rows."""
    machine = SVC(C=setting[1], gamma=0.5 / setting[0] ** 2, cache_size=2000)
    start = time.perf_counter()
    machine.fit(np.ascontiguousarray(x), y)
    seconds = time.perf_counter() - start
    return {"seconds": seconds, "errors": float(np.sum(machine.predict(new) != truth))}
