"""The first baseline: a logistic regression on frozen DINOv2-S features, which ignores the unlabelled images.

frozen_probe.py TASK predictions.csv
"""

import argparse
from pathlib import Path

import numpy as np
import timm
import torch
from PIL import Image
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import normalize
from tasks import images, write_labels
from torchvision.transforms import functional


def as_input(path: Path) -> torch.Tensor:
    square = Image.open(path).convert("RGB").resize((256, 256), Image.Resampling.BILINEAR)
    pixels = functional.to_tensor(functional.center_crop(square, 224))
    return functional.normalize(pixels, timm.data.IMAGENET_DEFAULT_MEAN, timm.data.IMAGENET_DEFAULT_STD)


def probe(task: Path, table: Path) -> None:
    source, labeled, unlabeled = images(task)
    device, known = "cuda" if torch.cuda.is_available() else "cpu", source + labeled
    network = timm.create_model("vit_small_patch14_dinov2.lvd142m", True, num_classes=0, img_size=224).to(device).eval()
    loader = torch.utils.data.DataLoader(
        known + unlabeled, 16, collate_fn=lambda paths: torch.stack([*map(as_input, paths)])
    )
    with torch.inference_mode():
        features = normalize(torch.cat([network(batch.to(device)).cpu() for batch in loader]).numpy())
    weights = np.repeat([1, len(source) / len(labeled)], [len(source), len(labeled)])  # the domains count equally
    fitted = LogisticRegression(alpha=0.01, max_iter=300).fit(
        features[: len(known)], [p.parent.name for p in known], weights
    )
    write_labels(table, zip(unlabeled, fitted.predict(features[len(known) :]), strict=True))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("task", type=Path)
    parser.add_argument("table", type=Path)
    probe(**vars(parser.parse_args()))
