"""References for the PBD tests: the textbook filter, and the factorisation in Roy's talk."""

from dataclasses import dataclass

import numpy as np
from numpy.linalg import inv


@dataclass(frozen=True)
class System:
    """x' = Gx + shift + N(0, R), z = Hx + N(0, Q)"""

    G: np.ndarray
    R: np.ndarray
    H: np.ndarray
    Q: np.ndarray
    shift: np.ndarray


def random_covariance(rng, size):
    root = rng.normal(size=(size, size))
    return root @ root.T + 0.1 * np.eye(size)


def random_system(rng, size, readings):
    return System(
        np.eye(size) + 0.3 * rng.normal(size=(size, size)),
        random_covariance(rng, size),
        rng.normal(size=(readings, size)),
        random_covariance(rng, readings),
        rng.normal(size=size),
    )


def planar_target(sigmas_m, dt_s=1.0):
    """Constant velocity, with its position sensed along rotated axes."""
    turn = np.array([[np.cos(0.6), -np.sin(0.6)], [np.sin(0.6), np.cos(0.6)]])
    return System(
        np.kron([[1, dt_s], [0, 1]], np.eye(2)),
        np.kron(0.04 * np.array([[dt_s**3 / 3, dt_s**2 / 2], [dt_s**2 / 2, dt_s]]), np.eye(2)),
        np.eye(2, 4),
        turn @ np.diag(np.square(sigmas_m)) @ turn.T,
        np.zeros(4),
    )


def kalman_step(s, covariance):
    """The next covariance, and the gain."""
    moved = s.G @ covariance @ s.G.T + s.R
    gain = moved @ s.H.T @ inv(s.H @ moved @ s.H.T + s.Q)
    after = moved - gain @ s.H @ moved
    return (after + after.T) / 2, gain


def kalman_covariance(systems, covariance):
    for system in systems:
        covariance, _ = kalman_step(system, covariance)
    return covariance


def filtered_means(rng, systems, mean, covariance, runs):
    """Where the filter's mean ends, in each of many simulated runs."""
    truth, means = rng.multivariate_normal(mean, covariance, runs), np.tile(mean, (runs, 1))
    for s in systems:
        truth = truth @ s.G.T + rng.multivariate_normal(s.shift, s.R, runs)
        readings = truth @ s.H.T + rng.multivariate_normal(np.zeros(len(s.Q)), s.Q, runs)
        covariance, gain = kalman_step(s, covariance)
        means = means @ s.G.T + s.shift
        means += (readings - means @ s.H.T) @ gain.T
    return means


def zeta(s):
    zero, one, back = np.zeros_like(s.G), np.eye(len(s.G)), inv(s.G).T
    sensing = np.block([[zero, one], [one, s.H.T @ inv(s.Q) @ s.H]])
    return sensing @ np.block([[zero, back], [s.G, s.R @ back]])


def factored_covariance(systems, covariance, dtype=np.float64):
    """Sigma = B C^-1, with the newest factor on the left."""
    stack = np.vstack([covariance, np.eye(len(covariance))]).astype(dtype)
    for system in systems:
        stack = zeta(system).astype(dtype) @ stack
    top, bottom = np.split(stack, 2)
    return top @ inv(bottom)
