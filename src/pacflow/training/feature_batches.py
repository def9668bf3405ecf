"""Inputs for an adapter: a frozen backbone's cached features.

A strong view of every image at every step would cost hundreds of passes through the backbone. Instead a few images'
moved views are computed, and the change that augmentation made to their features is lent to the other images.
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
from pacflow.training.axes import fit_axes
from pacflow.training.batch_source import BatchSource, ViewRequest
from pacflow.training.centring import centre, domain_gap, guess_classes

_AXES_IMAGES = 8192


class FeatureBatches(BatchSource):
    sweep_size = 4096

    def __init__(self, snapshot: Snapshot, cache: FeatureCache, settings: Settings) -> None:
        super().__init__(snapshot, settings.seed, cache.device)
        self._cache, self._settings = cache, settings
        target_roles: tuple[Role, ...] = ("labeled", "unlabeled") if settings.adapts else ("labeled",)
        images = list(dict.fromkeys(snapshot.images("source", *target_roles, "validation")))
        self._rows = {image: row for row, image in enumerate(images)}
        self._plain = cache.features(images).to(self.device)
        self._rotations: dict[tuple[Role, ...], dict[str, Tensor]] = {}

        source, labeled = self._labeled("source"), self._labeled("labeled")
        self.source_shift: Tensor | float = 0.0
        if settings.adapts:
            # Only rows are kept, since a second copy of 100,000 images' features is half a gigabyte.
            self._reference_rows = self._rows_of(sorted(snapshot.images(*target_roles)))
            reference = self._plain[self._reference_rows]
            # The domains are made to meet by moving the source, so that target images need no correction later.
            if snapshot.pseudo_labeled() != set(snapshot.images("source")):
                self.source_shift = domain_gap(source, labeled, reference)
            classes = guess_classes(reference, [(source[0] + self.source_shift, source[1]), labeled])
        else:
            self._reference_rows = self._rows_of([*snapshot.images("source"), *snapshot.images("labeled")])
            reference, classes = self._plain[self._reference_rows], torch.cat([source[1], labeled[1]])
        self._mean, self._centre = reference.mean(dim=0), centre(reference, classes)

    def fit_axes(self, adapter: Adapter) -> None:
        settings, centred = self._settings, self._plain[self._reference_rows[:_AXES_IMAGES]] - self._mean
        adapter.centre.copy_(self._centre)
        if settings.adapts:
            source = self._take(self.snapshot.images("source")[:_AXES_IMAGES])
            source -= source.mean(dim=0)
            adapter.axes.copy_(fit_axes(centred, source, self._changes, settings.model.layers, settings.frozen.whiten))
        else:  # the last layer's features, as they are
            adapter.axes /= (centred @ adapter.axes).square().mean().sqrt() + 1e-12

    def fit_prototypes(self, classifier: Classifier) -> None:
        """Each class's mean direction, from labelled images alone, with both domains counting equally."""
        adapter, prototypes = classifier.adapter, classifier.prototypes
        if isinstance(adapter, Adapter) and prototypes is not None:
            (source, source_labels), labeled = self._labeled("source"), self._labeled("labeled")
            for features, labels in (source + self.source_shift, source_labels), labeled:
                sums = torch.zeros_like(prototypes).index_add_(0, labels, F.normalize(adapter.on_axes(features)))
                prototypes += F.normalize(sums)
            prototypes.copy_(F.normalize(prototypes))
            parts = [classifier.familiarity(self._plain[rows]) for rows in self._reference_rows.split(self.sweep_size)]
            prototypes /= torch.cat(parts).median().clamp(min=0.05)

    def limit(self, views: tuple[View, ...]) -> int | None:
        return self._settings.frozen.rotated_images if "rotations" in views else None

    def inputs(self, requests: list[ViewRequest]) -> list[Tensor]:
        return [self._view(*order) + (self.source_shift if "source" in order.stream.roles else 0) for order in requests]

    def _view(self, stream: Stream, images: np.ndarray, view: View, draws: np.ndarray) -> Tensor:
        if view == "rotations":
            if stream.roles not in self._rotations:
                pool = list(self.pool(stream).images)
                turns = self._cache.features(pool, "rotations", self._settings.augment).to(self.device)
                self._rotations[stream.roles] = dict(zip(pool, turns, strict=True))
            return torch.stack([self._rotations[stream.roles][image] for image in images])
        features = self._take(list(images))
        if view in ("strong", "zoomed"):
            features += self._pick(self._changes, draws[:, 0])
            others = self._plain[self._pick(self._reference_rows, draws[:, 1])]
            features += self._settings.frozen.blend * (others - self._mean)
        return features

    @cached_property
    def _changes(self) -> Tensor:
        """What augmentation did to the features of the images that were put through it."""
        donors = sorted(set(self.snapshot.images("labeled", "unlabeled")))[: self._settings.frozen.strong_images]
        if not donors:
            return torch.zeros_like(self._plain[:1])
        changes = self._cache.features(donors, "moved", self._settings.augment).to(self.device) - self._take(donors)
        return changes - changes.mean(dim=0)

    def _labeled(self, role: Role) -> tuple[Tensor, Tensor]:
        labels = np.array(self.snapshot.numbers(self.snapshot.of(role)), dtype=np.int64)
        return self._take(self.snapshot.images(role)), to_device(labels, self.device)

    def _take(self, images: list[str]) -> Tensor:
        return self._plain[self._rows_of(images)]

    def _rows_of(self, images: list[str]) -> Tensor:
        return to_device(np.array([self._rows[image] for image in images], dtype=np.int64), self.device)

    def _pick(self, options: Tensor, draws: np.ndarray) -> Tensor:
        return options[to_device((draws * len(options)).astype(np.int64), self.device)]
