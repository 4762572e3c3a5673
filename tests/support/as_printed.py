"""The papers' iterations with dense matrices, equation by equation, and none of our shortcuts."""

import numpy as np
from scipy.special import hyp1f1
from scipy.stats import geninvgauss


def vb_lsm_iteration(matrix, flux, magnitudes, beta, a=1e-4, b=1e-4, c=1e-4, d=1e-4):
    """From <|x|> and <β> to the mean, the covariance, and the next <|x|> and <β>."""
    normal = matrix.T @ matrix
    inverse_scales = (c + 1) / (d + magnitudes)  # eq. 36
    covariance = np.linalg.inv(beta * normal + np.diag(inverse_scales / magnitudes))  # eq. 24
    mean = beta * covariance @ (matrix.T @ flux)  # eq. 35
    variances = np.diag(covariance)
    magnitudes = np.sqrt(2 * variances / np.pi) * hyp1f1(-0.5, 0.5, -(mean**2) / variances / 2)
    misfit = np.sum((flux - matrix @ mean) ** 2) + np.sum(covariance * normal)  # eq. 39
    return mean, covariance, magnitudes, (len(flux) + 2 * a) / (misfit + 2 * b)  # eq. 37


def ngig_posterior(matrix, flux, theta, gamma_squared):
    """K and C of eqs. 11 and 12, in their first forms."""
    normal = matrix.T @ matrix
    mean = np.linalg.solve(normal + gamma_squared * np.diag(1 / theta), matrix.T @ flux)
    return mean, np.linalg.inv(normal / gamma_squared + np.diag(1 / theta))


def ngig_expected_precision(second_moments, nu, delta, lam):
    """E[1/θ] under eq. 23's GIG. The inverse of a GIG variable is GIG too, with a known mean."""
    width = np.sqrt(delta**2 + second_moments)
    return geninvgauss.mean(0.5 - nu, lam * width, scale=lam / width)
