"""A pose decoder: the peak of each heat map is a landmark."""

from dataclasses import replace

import numpy as np

from nnrig.processing import Answer, Finding, ModelInfo, Postprocess


class Brightest(Postprocess):
    label: str = "pose"

    def apply(self, answer: Answer, model: ModelInfo) -> Answer:
        _, height, width, joints = answer.values[0].shape
        rows, columns = np.divmod(answer.values[0].reshape(-1, joints).argmax(axis=0), width)
        points = (np.column_stack([columns, rows]) + 0.5) / (width, height) * answer.item.extent
        landmarks = tuple(map(tuple, answer.item.in_original(points).tolist()))
        return replace(answer, findings=(Finding(self.label, landmarks=landmarks),))
