"""A modulated deformable convolution (DCNv2), made from GridSample so that TensorRT needs no plug-in."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn


class DeformableConv(nn.Module):
    """3x3 and bias-free. Tap k = 3i + j reads row y + i - 1 + offsets[2k], column x + j - 1 + offsets[2k + 1]."""

    def __init__(self, a: int, b: int) -> None:
        super().__init__()
        self.mix = nn.Conv2d(9 * a, b, 1, bias=False)  # the kernel, [b, a, 3, 3], flattened

    def forward(self, x: Tensor, offsets: Tensor, masks: Tensor) -> Tensor:
        channels, height, width = map(int, x.shape[1:])
        # The taps are stacked down the rows, so one call samples all. FP16 cannot place a sample on a large map.
        moves = offsets.float().reshape(-1, 9, 2, height, width)
        taps = torch.arange(3, device=x.device).float() - 1
        tap_rows, tap_columns = (part.reshape(9, 1, 1) for part in torch.meshgrid(taps, taps, indexing="ij"))
        rows = tap_rows + torch.arange(height, device=x.device).view(-1, 1)
        columns = tap_columns + torch.arange(width, device=x.device)
        grid = torch.stack([_to_grid(columns, moves[:, :, 1], width), _to_grid(rows, moves[:, :, 0], height)], 4)
        samples = F.grid_sample(x.float().contiguous(), grid.flatten(1, 2), align_corners=False).to(masks.dtype)
        weighted = samples * masks.reshape(-1, 1, 9 * height, width)
        return self.mix(weighted.reshape(-1, 9 * channels, height, width))


def _to_grid(cells: Tensor, moves: Tensor, side: int) -> Tensor:
    return moves * (2 / side) + ((2 * cells + 1) / side - 1)
