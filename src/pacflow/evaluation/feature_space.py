"""How well a backbone's features separate the classes, and how far apart they leave the domains."""

import numpy as np
from scipy.spatial.distance import cdist, pdist, squareform
from sklearn.decomposition import PCA
from sklearn.manifold import TSNE
from sklearn.model_selection import train_test_split
from sklearn.svm import LinearSVC

_SVM_STRENGTHS = (0.01, 0.1, 1.0)
_FEWEST_PER_DOMAIN = 4


def bhattacharyya(features: np.ndarray, labels: np.ndarray, classes: int) -> np.ndarray:
    """||mean_i - mean_j||^2 / 8 for each pair of classes: [classes, classes], NaN where a class has no image."""
    means = np.full((classes, features.shape[1]), np.nan)
    for label in np.unique(labels):
        means[label] = features[labels == label].mean(axis=0)
    distances = squareform(pdist(means, "sqeuclidean")) / 8
    np.fill_diagonal(distances, np.nan)
    return distances


def mean_over_pairs(distances: np.ndarray) -> float | None:
    """Over unordered pairs; the paper's sum over ordered pairs is twice this."""
    return float(np.nanmean(distances)) if np.isfinite(distances).any() else None


def proxy_a_distance(source: np.ndarray, target: np.ndarray, seed: int) -> float | None:
    """2 (1 - 2 e), for the lowest held-out error e of a linear classifier of domains. Rows are in random order."""
    count = min(len(source), len(target))  # equal numbers, so that chance is an error of one half
    if count < _FEWEST_PER_DOMAIN:
        return None
    features, domains = np.concatenate([source[:count], target[:count]]), np.repeat([0, 1], count)
    train, test, train_domains, test_domains = train_test_split(
        features, domains, test_size=0.5, stratify=domains, random_state=seed
    )
    accuracy = max(
        LinearSVC(C=strength, random_state=seed).fit(train, train_domains).score(test, test_domains)
        for strength in _SVM_STRENGTHS
    )
    return 2 * (1 - 2 * min(0.5, 1 - float(accuracy)))


def nearest_class_accuracy(
    examples: np.ndarray, example_labels: np.ndarray, features: np.ndarray, labels: np.ndarray
) -> float | None:
    """Each image takes the class whose examples are closest on average."""
    if not len(examples) or not len(features):
        return None
    classes = np.unique(example_labels)
    distances = [cdist(features, examples[example_labels == label]).mean(axis=1) for label in classes]
    return float((classes[np.argmin(distances, axis=0)] == labels).mean())


def flat_map(features: np.ndarray, seed: int) -> np.ndarray:
    """[N, D] -> [N, 2] by t-SNE."""
    if len(features) < 4 or not np.ptp(features, axis=0).any():
        return np.zeros((len(features), 2))
    reduced = PCA(min(50, *features.shape), random_state=seed).fit_transform(features)
    perplexity = min(20, (len(features) - 1) / 3)
    return TSNE(perplexity=perplexity, max_iter=350, angle=0.8, random_state=seed).fit_transform(reduced)
