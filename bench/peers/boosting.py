"""CatBoost's side of bench/yardstick.R."""

import time

import numpy as np
import pandas as pd
from catboost import CatBoostClassifier, CatBoostRegressor

Array = np.ndarray


def default_fit(
    x: Array, y: Array, new: Array, truth: Array, is_factor: Array, classes: Array
) -> dict[str, float]:
    """The test RMSE or the Brier score's root, and the fit's CPU seconds on one thread."""
    factors = [int(column) for column in np.flatnonzero(is_factor)]

    def table(values: Array) -> pd.DataFrame:
        return pd.DataFrame(values).astype({column: int for column in factors})

    learner = CatBoostClassifier if classes[0] > 0 else CatBoostRegressor
    model = learner(cat_features=factors, thread_count=1, verbose=0, allow_writing_files=False)
    start = time.process_time()
    model.fit(table(x), y)
    seconds = time.process_time() - start
    if classes[0] > 0:
        observed = truth[:, None] == model.classes_
        squares = np.sum((model.predict_proba(table(new)) - observed) ** 2, axis=1)
    else:
        squares = (model.predict(table(new)) - truth) ** 2
    return {"error": float(np.sqrt(np.mean(squares))), "seconds": seconds}
