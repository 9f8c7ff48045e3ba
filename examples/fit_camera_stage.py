"""Fit a colour and blur stage with SEDD as the loss, and check the gain with another model.

    python examples/fit_camera_stage.py REAL RENDERS OTHER_RENDERS WORK_FOLDER

A loss can be gamed. So the stage is fitted under the starter model on half of RENDERS, and judged
on the other half by a model that is trained from scratch on REAL against OTHER_RENDERS.
"""

import sys
from pathlib import Path

import torch
from PIL import Image
from torchvision.transforms.functional import to_tensor
from torchvision.utils import save_image

import sedd_ops


class CameraStage(torch.nn.Module):
    """A colour matrix, a black level, and a blur of learned strength."""

    def __init__(self) -> None:
        super().__init__()
        self.colour = torch.nn.Parameter(torch.eye(3))
        self.black = torch.nn.Parameter(torch.zeros(3, 1, 1))
        self.blur = torch.nn.Parameter(torch.zeros(()))

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        soft = torch.nn.functional.avg_pool2d(images, 3, 1, 1, count_include_pad=False)
        images = torch.lerp(images, soft, self.blur)
        return (torch.einsum("oc,nchw->nohw", self.colour, images) + self.black).clamp(0, 1)


def fit(loss: sedd_ops.SeddLoss, images: torch.Tensor, steps: int) -> CameraStage:
    torch.manual_seed(0)
    stage = CameraStage()
    optimizer = torch.optim.Adam([stage.colour, stage.black], lr=0.004)
    optimizer.add_param_group({"params": [stage.blur], "lr": 0.03})
    for _ in range(steps):
        optimizer.zero_grad()
        loss(stage(images[torch.randperm(len(images))[:6]])).backward()
        optimizer.step()
    return stage


def main(real: Path, renders: Path, other_renders: Path, work: Path, steps: int = 60) -> float:
    """Return the share of the gap that the independent model finds closed."""
    files = sorted(renders.rglob("*.png"))  # of one size, to be batched
    images = torch.stack([to_tensor(Image.open(file).convert("RGB")) for file in files])
    half = len(files) // 2

    teacher = sedd_ops.Workspace(work / "teacher")
    teacher.add("real", real, role="reference")
    stage = fit(teacher.loss(), images[:half], steps)

    for name, version in {"raw": images[half:], "staged": stage(images[half:])}.items():
        for file, image in zip(files[half:], version, strict=True):
            (path := work / name / file.relative_to(renders)).parent.mkdir(
                parents=True, exist_ok=True
            )
            save_image(image, path)

    judge = sedd_ops.Workspace(work / "judge")
    judge.home.root.mkdir(exist_ok=True)
    (judge.home.root / "sedd.toml").write_text('[training]\nstart = "scratch"\nseed = 1\n')
    judge.add("real", real, role="reference")
    judge.add("other-renders", other_renders, role="training")
    judge.add("raw", work / "raw")
    judge.add("staged", work / "staged")
    (contrast,) = judge.screen("staged", baseline="raw").contrasts
    print(contrast.sentence)
    return -contrast.change.difference.value / contrast.change.before


if __name__ == "__main__":
    real, renders, other_renders, work = map(Path, sys.argv[1:])
    main(real, renders, other_renders, work)
