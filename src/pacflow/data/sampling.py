"""Choosing a bounded number of images from a stream, by their listing alone."""

import heapq
import math
from collections.abc import Sequence

from pacflow.data.listing import Listed
from pacflow.store.path import fraction

_AGELESS_SHARE = 0.25  # drawn whatever their age, since a class may have been photographed only long ago


def stable_sample(listed: Sequence[Listed], location: str, count: int, half_life_days: float) -> list[Listed]:
    """Each file's priority follows from its name and its date, so the sample changes little as files are added."""
    luck = {file.uri: -math.log(-math.log(fraction(file.uri.removeprefix(location)))) for file in listed}
    ageless = set(heapq.nsmallest(int(_AGELESS_SHARE * count), listed, key=lambda file: luck[file.uri]))
    # With Gumbel noise added, the highest log weights are a weighted sample without replacement.
    rate = math.log(2) / (half_life_days * 86_400)
    others = (file for file in listed if file not in ageless)
    recent = heapq.nlargest(count - len(ageless), others, key=lambda file: luck[file.uri] + rate * file.modified)
    return sorted([*ageless, *recent], key=lambda file: file.uri)
