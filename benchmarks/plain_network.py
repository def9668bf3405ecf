"""The second baseline: ResNet-18 without its last stage, trained whole at 64 px with consistency, in plain PyTorch.

plain_network.py TASK predictions.csv
"""

import argparse
import random
from pathlib import Path

import timm
import torch
import torch.nn.functional as F
from PIL import Image
from tasks import images, write_labels
from torchvision.transforms import v2

WEAK = v2.RandomCrop(64, padding=6, padding_mode="reflect")
STRONG = v2.Compose([WEAK, v2.ColorJitter(0.5, 0.5, 0.5, 0.3), v2.RandomGrayscale(0.2), v2.RandAugment(2, 9, fill=128)])


def train(task: Path, table: Path, steps: int) -> None:
    random.seed(0)
    torch.manual_seed(0)
    source, labeled, unlabeled = images(task)
    classes = sorted({path.parent.name for path in source})
    small = {path: Image.open(path).convert("RGB").resize((64, 64)) for path in source + labeled + unlabeled}
    network = timm.create_model("resnet18.tv_in1k", pretrained=True, num_classes=0)
    network.layer4, network.fc = torch.nn.Identity(), torch.nn.Linear(256, len(classes))
    optimizer = torch.optim.AdamW(network.to(memory_format=torch.channels_last).parameters(), weight_decay=0.05)
    rates = torch.optim.lr_scheduler.OneCycleLR(optimizer, 0.001, steps, pct_start=0.1)

    def look(paths: list[Path], view=lambda image: image) -> torch.Tensor:
        batch = (torch.stack([v2.functional.pil_to_tensor(view(small[path])) for path in paths]) / 255 - 0.45) / 0.225
        with torch.autocast("cpu", torch.bfloat16, torch.cpu._is_avx512_bf16_supported()):
            return network(batch.contiguous(memory_format=torch.channels_last)).float()

    shares = torch.ones(len(classes)) / len(classes)
    for _ in range(steps):
        known, unknown = random.choices(source, k=16) + random.choices(labeled, k=8), random.choices(unlabeled, k=24)
        with torch.no_grad():
            weak = look(unknown, WEAK).softmax(dim=1)
        sure, guesses = F.normalize(weak / shares.lerp_(weak.mean(dim=0), 0.05), p=1).max(dim=1)
        labels = torch.cat([torch.tensor([classes.index(path.parent.name) for path in known]), guesses])
        losses = F.cross_entropy(look(known + unknown, STRONG), labels, reduction="none")
        (losses[:24].mean() + (losses[24:] * (sure > 0.8)).mean()).backward()
        for advance in optimizer.step, optimizer.zero_grad, rates.step:
            advance()

    with torch.no_grad():
        for is_last in False, False, False, True:  # BatchNorm first takes the statistics of plain target images
            network.train(not is_last)
            found = torch.cat([look(unlabeled[start : start + 128]) for start in range(0, len(unlabeled), 128)])
    write_labels(table, zip(unlabeled, (classes[number] for number in found.argmax(dim=1)), strict=True))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("task", type=Path)
    parser.add_argument("table", type=Path)
    parser.add_argument("--steps", type=int, default=600)
    train(**vars(parser.parse_args()))
