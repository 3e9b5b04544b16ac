"""scikit-learn's and OpenBLAS's sides of bench/ridge.R, ridge-large.R and sums.R."""

import time

import numpy as np
from scipy.linalg import cho_factor
from sklearn.gaussian_process import GaussianProcessRegressor, kernels
from sklearn.kernel_approximation import Nystroem
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

Array = np.ndarray
Result = dict[str, float]


def measure(model, x: Array, y: Array, new: Array, truth: Array) -> Result:
    start = time.perf_counter()
    model.fit(x, y)
    seconds = time.perf_counter() - start
    return {"seconds": seconds, "error": float(np.sqrt(np.mean((model.predict(new) - truth) ** 2)))}


def fixed(x: Array, y: Array, new: Array, truth: Array, gamma: Array, alpha: Array) -> Result:
    return measure(KernelRidge(kernel="rbf", gamma=gamma[0], alpha=alpha[0]), x, y, new, truth)


def tuned(x: Array, y: Array, new: Array, truth: Array) -> Result:
    grid = {"gamma": np.logspace(-3, 0, 10), "alpha": np.logspace(-5, 1, 10)}
    search = GridSearchCV(KernelRidge(kernel="rbf"), grid, scoring="neg_mean_squared_error", cv=5)
    return measure(search, x, y, new, truth)


def nystrom(x: Array, y: Array, new: Array, truth: Array, gamma: Array, alpha: Array) -> Result:
    features = Nystroem(gamma=gamma[0], n_components=2000, random_state=0)
    return measure(make_pipeline(features, Ridge(alpha=alpha[0], copy_X=False)), x, y, new, truth)


def cholesky(size: Array) -> Result:
    count = int(size[0])
    matrix = np.full((count, count), 0.5, order="F")
    np.fill_diagonal(matrix, 1)
    start = time.perf_counter()
    cho_factor(matrix, lower=True, overwrite_a=True, check_finite=False)
    return {"seconds": time.perf_counter() - start}


def co2(year: Array, ppm: Array, start: Array, restarts: Array) -> Result:
    """`start` and the result are on the scale of `co2_covariance()` in bench/sums.R."""
    cycle = kernels.ExpSineSquared(2 * np.pi * start[1], 1.0, periodicity_bounds="fixed")
    kernel = (
        start[4] * kernels.RBF(start[0])
        + start[5] * cycle * kernels.RBF(start[2])
        + start[6] * kernels.Matern(start[3], nu=2.5)
        + kernels.WhiteKernel(1.0)
    )
    model = GaussianProcessRegressor(kernel, n_restarts_optimizer=int(restarts[0]), random_state=1)
    begun = time.perf_counter()
    model.fit(year[:, None], ppm - ppm.mean())
    seconds = time.perf_counter() - begun
    theta = model.kernel_.theta
    logs = [theta[1], theta[3] - np.log(2 * np.pi), theta[4], theta[6], *(theta[[0, 2, 5]] - theta[7])]
    return {"seconds": seconds} | {f"log{j + 1}": value for j, value in enumerate(logs)}
