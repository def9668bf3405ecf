"""Image operations on uint8 batches [B, 3, H, W], each with one amount [B] per image."""

import torch
import torch.nn.functional as F
from torch import Tensor


def _each(amount: Tensor) -> Tensor:
    return amount.view(-1, 1, 1, 1)


def _grey(images: Tensor) -> Tensor:
    red, green, blue = images.split(1, dim=1)
    return (0.2989 * red + 0.587 * green + 0.114 * blue).floor_()


def _blend(images: Tensor, towards: Tensor, factor: Tensor) -> Tensor:
    return torch.lerp(towards, images.float(), _each(factor)).clamp_(0, 255).to(torch.uint8)


def brightness(images: Tensor, factor: Tensor) -> Tensor:
    return (images * _each(factor)).clamp_(0, 255).to(torch.uint8)


def contrast(images: Tensor, factor: Tensor) -> Tensor:
    return _blend(images, _grey(images).mean(dim=(1, 2, 3), keepdim=True), factor)


def saturation(images: Tensor, factor: Tensor) -> Tensor:
    return _blend(images, _grey(images), factor)


def sharpness(images: Tensor, factor: Tensor) -> Tensor:
    smooth = images.float()
    inner = smooth[..., 1:-1, 1:-1]
    # Pillow's smoothing kernel: ones, with 5 in the middle. The border stays as it is.
    inner.copy_(((F.avg_pool2d(smooth, 3, stride=1, divisor_override=1) + 4 * inner) / 13).round_())
    return _blend(images, smooth, factor)


def hue(images: Tensor, turn: Tensor) -> Tensor:
    """Turn the colour wheel by a share of a full turn."""
    values = images.float()
    red, green, blue = values.split(1, dim=1)
    top = values.amax(dim=1, keepdim=True)
    chroma = top - values.amin(dim=1, keepdim=True)
    along = torch.where(
        top == red, green - blue, torch.where(top == green, blue - red + 2 * chroma, red - green + 4 * chroma)
    )
    sixths = along / chroma.clamp(min=1) + 6 * _each(turn)
    phase = (sixths + torch.arange(5, 0, -2, device=images.device).view(3, 1, 1)).remainder_(6)
    return (top - chroma * torch.minimum(phase, 4 - phase).clamp_(0, 1)).round_().to(torch.uint8)


def posterize(images: Tensor, bits: Tensor) -> Tensor:
    return images & _each(256 - 2 ** (8 - bits)).to(torch.uint8)


def solarize(images: Tensor, threshold: Tensor) -> Tensor:
    return torch.where(images >= _each(threshold), 255 - images, images)


def autocontrast(images: Tensor, _: Tensor) -> Tensor:
    low, high = images.amin(dim=(2, 3), keepdim=True), images.amax(dim=(2, 3), keepdim=True)
    stretched = ((images - low) * 255.0 / (high - low).clamp(min=1)).to(torch.uint8)
    return torch.where(high > low, stretched, images)


def equalize(images: Tensor, _: Tensor) -> Tensor:
    from torchvision.transforms.v2.functional import equalize  # slow to import, and cached features never need it

    return equalize(images)


def rotate(images: Tensor, degrees: Tensor) -> Tensor:
    cos, sin = degrees.deg2rad().cos(), degrees.deg2rad().sin()
    return _warp(images, {(0, 0): cos, (0, 1): -sin, (1, 0): sin, (1, 1): cos})


def shear_x(images: Tensor, slope: Tensor) -> Tensor:
    return _warp(images, {(0, 1): slope, (0, 2): slope})  # about the top edge, as Pillow shears


def shear_y(images: Tensor, slope: Tensor) -> Tensor:
    return _warp(images, {(1, 0): slope, (1, 2): slope})


def translate_x(images: Tensor, share: Tensor) -> Tensor:
    return _warp(images, {(0, 2): -2 * share})


def translate_y(images: Tensor, share: Tensor) -> Tensor:
    return _warp(images, {(1, 2): -2 * share})


def _warp(images: Tensor, entries: dict[tuple[int, int], Tensor]) -> Tensor:
    """`entries` amend the identity map from output to input positions, which run from -1 to 1."""
    matrices = torch.eye(2, 3, device=images.device).repeat(len(images), 1, 1)
    for (row, column), values in entries.items():
        matrices[:, row, column] = values
    grid = F.affine_grid(matrices, list(images.shape), align_corners=False)
    return F.grid_sample(images.float(), grid, mode="nearest", align_corners=False).to(torch.uint8)


def zoom(images: Tensor, boxes: Tensor, size: int) -> Tensor:
    """Each box [B, 4] (width, height, left, top, as shares of the side) is stretched to `size`."""
    scale, shift = boxes[:, :2], 2 * boxes[:, 2:] + boxes[:, :2] - 1
    matrices = torch.cat([torch.diag_embed(scale), shift[:, :, None]], dim=2)
    grid = F.affine_grid(matrices, [len(images), 3, size, size], align_corners=False)
    return F.grid_sample(images.float(), grid, padding_mode="border", align_corners=False).round_().to(torch.uint8)


def blur(images: Tensor, sigma: Tensor) -> Tensor:
    reach = max(1, images.shape[-1] // 40)
    line = torch.arange(-reach, reach + 1, device=images.device)
    kernels = (-((line / sigma[:, None]) ** 2) / 2).softmax(dim=1).repeat_interleave(3, dim=0)
    planes = F.pad(images.float(), [reach] * 4, mode="reflect").flatten(end_dim=1)
    for kernel in kernels[:, None, None, :], kernels[:, None, :, None]:
        planes = F.conv2d(planes, kernel, groups=len(kernels))
    return planes.view(images.shape).round_().to(torch.uint8)


def mirror(images: Tensor, _: Tensor) -> Tensor:
    return images.flip(-1)


def turn(quarters: int, images: Tensor, _: Tensor) -> Tensor:
    return images.rot90(quarters, dims=(2, 3))


def pad(images: Tensor, margin: int) -> Tensor:
    """By reflection."""
    last = images.shape[-1] - 1
    line = last - (last - torch.arange(-margin, last + 1 + margin, device=images.device).abs()).abs()
    return images.index_select(2, line).index_select(3, line)


def crop(images: Tensor, top: Tensor, left: Tensor, size: int) -> Tensor:
    windows = images.unfold(2, size, 1).unfold(3, size, 1)  # a view: [B, 3, tops, lefts, size, size]
    return windows[torch.arange(len(images), device=images.device), :, top, left]


def cut_out(images: Tensor, top: Tensor, left: Tensor, size: int) -> Tensor:
    line = torch.arange(images.shape[-1], device=images.device)
    rows, columns = ((line >= start[:, None]) & (line < start[:, None] + size) for start in (top, left))
    return images.masked_fill(rows[:, None, :, None] & columns[:, None, None, :], 127)
