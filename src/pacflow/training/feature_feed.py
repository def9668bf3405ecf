"""Inputs for an adapter: a frozen backbone's cached features.

A strong view of every image at every step would cost hundreds of passes through the backbone. Instead a few images'
strong views are computed, and the change that augmentation made to their features is lent to the other images.
"""

from functools import cached_property

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from pacflow.config.settings import Settings
from pacflow.data.snapshot import Role, Snapshot
from pacflow.data.views import View, to_device
from pacflow.methods.objective import Stream
from pacflow.models.features import FeatureCache
from pacflow.standalone.classifier import Adapter, Classifier
from pacflow.training.centring import centre, domain_gap, guess_classes
from pacflow.training.feed import Feed, Order


class FeatureFeed(Feed):
    sweep_size = 4096

    def __init__(self, snapshot: Snapshot, cache: FeatureCache, settings: Settings) -> None:
        super().__init__(snapshot, settings.seed, cache.device)
        self._cache, self._settings = cache, settings
        target_roles: tuple[Role, ...] = ("labeled", "unlabeled") if settings.adapts else ("labeled",)
        images = list(dict.fromkeys(snapshot.images("source", *target_roles, "validation")))
        self._rows = {image: row for row, image in enumerate(images)}
        self._plain = cache.features(images).to(self.device)
        self._turns: dict[tuple[Role, ...], dict[str, Tensor]] = {}

        source, labeled = self._labelled("source"), self._labelled("labeled")
        if settings.adapts:
            self._reference = self._take(sorted(snapshot.images(*target_roles)))
            classes = guess_classes(self._reference, source, labeled)
        else:
            self._reference, classes = (torch.cat(parts) for parts in zip(source, labeled, strict=True))
        self._mean, self._centre = self._reference.mean(dim=0), centre(self._reference, classes)
        # The domains are made to meet by moving the source, so that target images need no correction later.
        self._source_shift = domain_gap(source, (self._reference, classes)) if settings.adapts else 0.0

    def fit_axes(self, adapter: Adapter) -> None:
        """Centre the features and damp their widest directions, which tell more of style than of class."""
        centred = self._reference - self._mean
        variances, directions = torch.linalg.eigh((centred.T @ centred).double() / len(centred))
        power = self._settings.frozen.whiten if self._settings.adapts else 0.0
        scales = (variances.clamp(min=0) + variances.mean() / 2 + 1e-12) ** -power
        scales /= ((variances * scales**2).mean() + 1e-12).sqrt()
        adapter.centre.copy_(self._centre)
        adapter.axes.copy_(directions * scales @ directions.T)

    def fit_prototypes(self, classifier: Classifier) -> None:
        """Each class's mean direction, from labelled images alone, with both domains counting equally."""
        adapter, prototypes = classifier.adapter, classifier.prototypes
        if isinstance(adapter, Adapter) and prototypes is not None:
            (source, source_labels), labeled = self._labelled("source"), self._labelled("labeled")
            for features, labels in (source + self._source_shift, source_labels), labeled:
                sums = torch.zeros_like(prototypes).index_add_(0, labels, F.normalize(adapter.on_axes(features)))
                prototypes += F.normalize(sums)
            prototypes.copy_(F.normalize(prototypes))
            prototypes /= classifier.familiarity(self._reference).median().clamp(min=0.05)

    def limit(self, views: tuple[View, ...]) -> int | None:
        return self._settings.frozen.rotated_images if "turns" in views else None

    def inputs(self, orders: list[Order]) -> list[Tensor]:
        return [self._view(*order) + (self._source_shift if "source" in order.stream.roles else 0) for order in orders]

    def _view(self, stream: Stream, images: np.ndarray, view: View, draws: np.ndarray) -> Tensor:
        if view == "turns":
            if stream.roles not in self._turns:
                pool = list(self.pool(stream).images)
                turns = self._cache.features(pool, "turns", self._settings.augment).to(self.device)
                self._turns[stream.roles] = dict(zip(pool, turns, strict=True))
            return torch.stack([self._turns[stream.roles][image] for image in images])
        features = self._take(list(images))
        if view in ("strong", "zoomed"):
            features += self._pick(self._changes, draws[:, 0])
            features += self._settings.frozen.blend * (self._pick(self._reference, draws[:, 1]) - self._mean)
        return features

    @cached_property
    def _changes(self) -> Tensor:
        """What strong augmentation did to the features of the images that were put through it."""
        donors = sorted(set(self.snapshot.images("labeled", "unlabeled")))[: self._settings.frozen.strong_images]
        if not donors:
            return torch.zeros_like(self._plain[:1])
        changes = self._cache.features(donors, "strong", self._settings.augment).to(self.device) - self._take(donors)
        return changes - changes.mean(dim=0)

    def _labelled(self, role: Role) -> tuple[Tensor, Tensor]:
        labels = np.array(self.snapshot.numbers(self.snapshot.of(role)), dtype=np.int64)
        return self._take(self.snapshot.images(role)), to_device(labels, self.device)

    def _take(self, images: list[str]) -> Tensor:
        return self._plain[to_device(np.array([self._rows[image] for image in images], dtype=np.int64), self.device)]

    def _pick(self, options: Tensor, draws: np.ndarray) -> Tensor:
        return options[to_device((draws * len(options)).astype(np.int64), self.device)]
