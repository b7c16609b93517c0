import torch
from torchvision.ops import box_convert, box_iou, generalized_box_iou

from heart_mm.structures.boxes import iou_and_giou


def test_overlaps_are_torchvisions():
    torch.manual_seed(0)
    boxes = 0.05 + torch.rand(40, 4, dtype=torch.float64) * torch.tensor([1, 1, 0.5, 0.5])
    corners = box_convert(boxes, 'cxcywh', 'xyxy')
    expected = box_iou(corners, corners), generalized_box_iou(corners, corners)
    torch.testing.assert_close(iou_and_giou(boxes[:, None], boxes), expected, atol=1e-4, rtol=0)
