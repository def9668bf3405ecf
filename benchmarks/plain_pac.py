"""The speed baseline: the paper's step in ordinary PyTorch, with Pillow's augmentation in loader workers.

    plain_pac.py TASK --steps 200 --warmup 60 --workers 15

It only times steps, so its ResNet-34 has random weights.
"""

import argparse
import json
import time
from pathlib import Path

import timm
import torch
import torch.nn.functional as F
from PIL import Image
from tasks import images
from torchvision import transforms

CROP = [transforms.Resize((256, 256)), transforms.RandomHorizontalFlip(), transforms.RandomCrop(224)]
DISTORT = [transforms.RandomApply([transforms.RandAugment(1)], 0.5)] * 2
DISTORT += [transforms.RandomApply([transforms.ColorJitter(0.4, 0.4, 0.4, 0.1)], 0.8)]
SCALE = [transforms.ToTensor(), transforms.Normalize(timm.data.IMAGENET_DEFAULT_MEAN, timm.data.IMAGENET_DEFAULT_STD)]
WEAK, STRONG = transforms.Compose(CROP + SCALE), transforms.Compose(CROP + DISTORT + SCALE)


def seconds_per_step(task: Path, steps: int, warmup: int, workers: int) -> float:
    pools, device = images(task), "cuda" if torch.cuda.is_available() else "cpu"
    classes = sorted({path.parent.name for path in pools[0]})

    def whole_batch(_: int) -> list[torch.Tensor]:
        """One for each item, so that the workers share the load evenly."""
        source, labeled, unlabeled = (
            [pool[row] for row in torch.randint(len(pool), (size,))]
            for pool, size in zip(pools, (24, 24, 48), strict=True)
        )
        opened = [[Image.open(path).convert("RGB") for path in paths] for paths in (source, labeled, unlabeled)]
        labels = [torch.tensor([classes.index(path.parent.name) for path in paths]) for paths in (source, labeled)]
        return [*labels, *(torch.stack([*map(STRONG, own)]) for own in opened), torch.stack([*map(WEAK, opened[2])])]

    torch.backends.cudnn.benchmark = True
    features, head = (
        timm.create_model("resnet34", num_classes=0).to(device),
        torch.nn.Linear(512, len(classes), False, device),
    )
    groups = [{"params": features.parameters(), "lr": 0.001}, {"params": head.parameters(), "lr": 0.01}]
    optimizer = torch.optim.SGD(groups, momentum=0.9, nesterov=True, weight_decay=0.0005)
    loading = {"collate_fn": whole_batch, "num_workers": workers, "pin_memory": device == "cuda"}
    loading["multiprocessing_context"] = "fork"  # which needs no pickle of whole_batch
    ended = [time.perf_counter()]
    for batch in torch.utils.data.DataLoader(range(warmup + steps), None, **loading):
        *labels, source, labeled, strong, weak = (part.to(device, non_blocking=True) for part in batch)
        with torch.autocast(device, torch.bfloat16, device == "cuda"):
            with torch.no_grad():
                targets = (20 * head(F.normalize(features(weak)))).float().softmax(dim=1)
            *known, unknown = (20 * head(F.normalize(features(view))) for view in (source, labeled, strong))
            consistency = F.cross_entropy(unknown, targets, reduction="none") * (targets.amax(dim=1) > 0.9)
            loss = sum(map(F.cross_entropy, known, labels)) + consistency.mean()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        loss.item()  # which waits for a GPU
        ended.append(time.perf_counter())
    return (ended[-1] - ended[warmup]) / steps


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("task", type=Path)
    for name, default in ("steps", 4), ("warmup", 1), ("workers", 1):
        parser.add_argument(f"--{name}", type=int, default=default)
    print(json.dumps({"seconds_per_step": round(seconds_per_step(**vars(parser.parse_args())), 4)}))
