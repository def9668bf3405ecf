"""A user's own classifier, with no pacflow in it: a ResNet-18 that is trained on the source alone.

plain_resnet.py train SOURCE FOLDER [--size 224]     writes model.pt, labels.txt and preprocessing.json
plain_resnet.py predict IMAGES FOLDER [--weights FILE]     prints path, label and confidence
"""

import argparse
import csv
import json
import sys
from pathlib import Path

import timm
import torch
from PIL import Image
from safetensors.torch import load_file
from torchvision import datasets, transforms

MEAN, STD, CROP = [0.485, 0.456, 0.406], [0.229, 0.224, 0.225], 0.875
FINISH = [transforms.ToTensor(), transforms.Normalize(MEAN, STD)]


def train(args: argparse.Namespace) -> None:
    torch.manual_seed(0)
    changes = [transforms.Resize(int(args.size / CROP)), transforms.RandomCrop(args.size), *FINISH]
    images = datasets.ImageFolder(args.images, transforms.Compose(changes))
    network = timm.create_model("resnet18.tv_in1k", pretrained=True, num_classes=len(images.classes))
    batches = torch.utils.data.DataLoader(images, 32, shuffle=True, drop_last=True)
    optimizer = torch.optim.AdamW(network.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 5e-4, total_steps=args.epochs * len(batches))
    for pixels, labels in (batch for _ in range(args.epochs) for batch in batches):
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(network(pixels), labels).backward()
        optimizer.step()
        schedule.step()
    args.folder.mkdir(parents=True, exist_ok=True)
    torch.save(network.state_dict(), args.folder / "model.pt")
    (args.folder / "labels.txt").write_text("\n".join(images.classes))
    config = {"input_size": [3, args.size, args.size], "interpolation": "bilinear", "crop_pct": CROP}
    (args.folder / "preprocessing.json").write_text(json.dumps(config | {"mean": MEAN, "std": STD}))


@torch.inference_mode()
def predict(args: argparse.Namespace) -> None:
    classes = (args.folder / "labels.txt").read_text().splitlines()
    size = json.loads((args.folder / "preprocessing.json").read_text())["input_size"][1]
    prepare = transforms.Compose([transforms.Resize(int(size / CROP)), transforms.CenterCrop(size), *FINISH])
    network = timm.create_model("resnet18", num_classes=len(classes)).eval()
    network.load_state_dict(load_file(args.weights) if args.weights else torch.load(args.folder / "model.pt"))
    table = csv.writer(sys.stdout)
    table.writerow(["path", "label", "confidence"])
    for path in sorted(args.images.iterdir()):
        probabilities = network(prepare(Image.open(path).convert("RGB"))[None])[0].softmax(dim=0)
        table.writerow([path, classes[probabilities.argmax()], float(probabilities.max())])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("action", choices=["train", "predict"])
    parser.add_argument("images", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--size", type=int, default=224)
    parser.add_argument("--epochs", type=int, default=2)
    parser.add_argument("--weights", type=Path, help="a safetensors file, in place of model.pt")
    args = parser.parse_args()
    {"train": train, "predict": predict}[args.action](args)
