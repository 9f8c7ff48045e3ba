import numpy as np
import pytest
import torch
from scipy.linalg import logm

from sedd_ops.style.featurizer import default_featurizer
from sedd_ops.style.gram import EIGENVALUE_FLOOR, log_gram, standardised_gram
from sedd_ops.style.weights import load_trunk_weights

MAPS = torch.rand(1, 64, 12, 12, generator=torch.Generator().manual_seed(0))
UPPER = np.triu_indices(64)


def equation_2(maps):
    return np.einsum("ihw,jhw->ij", maps[0].double().numpy(), maps[0].double().numpy())


def test_log_gram_matches_scipys_matrix_logarithm():
    gram = equation_2(MAPS)
    expected = logm(gram / np.trace(gram) + EIGENVALUE_FLOOR * np.eye(64))[UPPER]
    np.testing.assert_allclose(log_gram(MAPS)[0], expected, atol=1e-3)


@pytest.mark.parametrize("products", ["highest", "medium"])
@pytest.mark.parametrize("smallest", [1, 1e-2, 1e-4, 1e-8, 0])
def test_the_logarithm_holds_for_any_spread_of_eigenvalues(smallest, products):
    generator = torch.Generator().manual_seed(0)
    turn = torch.linalg.qr(torch.randn(64, 64, generator=generator)).Q
    spread = smallest ** torch.linspace(0, 0.5, 64)
    maps = ((turn * spread) @ torch.randn(64, 576, generator=generator)).view(1, 64, 24, 24)
    gram = equation_2(maps)
    values, vectors = np.linalg.eigh(gram / np.trace(gram))
    expected = (vectors * np.log(values + EIGENVALUE_FLOOR)) @ vectors.T
    torch.set_float32_matmul_precision(products)  # as a user's training script may
    try:
        found = log_gram(maps)[0]
    finally:
        torch.set_float32_matmul_precision("highest")
    np.testing.assert_allclose(found, expected[UPPER], atol=2e-4)


def test_the_papers_gram_vector_is_the_standardised_upper_triangle():
    vector = equation_2(MAPS)[UPPER]
    expected = (vector - vector.mean()) / vector.std()
    np.testing.assert_allclose(standardised_gram(MAPS)[0], expected, atol=1e-4)


def test_the_logarithms_gradient_matches_autograd_where_eigenvalues_differ():
    ours, theirs = MAPS.clone().requires_grad_(), MAPS.double().requires_grad_()
    weights = torch.linspace(-1, 1, 2080)
    (log_gram(ours)[0] @ weights).backward()
    gram = theirs[0].flatten(1) @ theirs[0].flatten(1).T
    values, vectors = torch.linalg.eigh(gram / gram.trace())
    logarithm = vectors @ (values + EIGENVALUE_FLOOR).log().diag() @ vectors.T
    (logarithm[UPPER] @ weights.double()).backward()
    assert (ours.grad - theirs.grad).norm() < 1e-3 * theirs.grad.norm()


@pytest.mark.parametrize("level", [0.0, 0.5, 1.0])
def test_a_flat_image_has_finite_values_and_gradients(level):
    image = torch.full((1, 3, 96, 96), level, requires_grad=True)
    vector = default_featurizer(load_trunk_weights())(image)
    vector.square().sum().backward()
    assert vector.half().isfinite().all()
    assert image.grad.isfinite().all()
