"""The word that stands for each class of options in a `.repro`. Classes may move; words and fields' names stay."""

from nnrig.ops.classical.trees import TreeOptions
from nnrig.ops.convolution.definition import ConvOptions, DenseOptions
from nnrig.ops.detection import DetectionOptions
from nnrig.ops.elementwise.arithmetic import ArithmeticOptions
from nnrig.ops.elementwise.conversion import QuantizeOptions
from nnrig.ops.elementwise.functions import ClipOptions, EluOptions, GeluOptions, HardSigmoidOptions, LeakyReluOptions
from nnrig.ops.matmul import MatmulOptions
from nnrig.ops.movement.gather import GatherOptions
from nnrig.ops.movement.joining import ConcatenationOptions, PackOptions
from nnrig.ops.movement.padding import MirrorPadOptions
from nnrig.ops.movement.rearranging import BlockOptions
from nnrig.ops.movement.scatter import ScatterOptions
from nnrig.ops.movement.slicing import StridedSliceOptions, UnpackOptions
from nnrig.ops.normalization import BatchNormOptions, L2Options, LayerNormOptions
from nnrig.ops.pool import PoolOptions
from nnrig.ops.processing.filters import BiquadOptions, FirOptions
from nnrig.ops.processing.nms import NmsOptions
from nnrig.ops.processing.normalize import NormalizeOptions
from nnrig.ops.processing.resize import PictureResizeOptions
from nnrig.ops.processing.spectrogram import SpectrogramOptions
from nnrig.ops.recurrent.gru import GruOptions
from nnrig.ops.recurrent.lstm_definition import LstmOptions
from nnrig.ops.recurrent.quantized import QuantizedRecurrenceOptions
from nnrig.ops.recurrent.svdf import SvdfOptions
from nnrig.ops.reduction import ArgOptions, ReduceOptions
from nnrig.ops.resize import ResizeOptions
from nnrig.ops.softmax import SoftmaxOptions
from nnrig.ops.stft import StftOptions
from nnrig.ops.strided_matmul import StridedOptions
from nnrig.ops.sums import CumsumOptions

OPTION_KINDS: dict[str, type] = {
    "arg": ArgOptions,
    "arithmetic": ArithmeticOptions,
    "batch_norm": BatchNormOptions,
    "biquad": BiquadOptions,
    "block": BlockOptions,
    "clip": ClipOptions,
    "concatenation": ConcatenationOptions,
    "conv": ConvOptions,
    "cumsum": CumsumOptions,
    "dense": DenseOptions,
    "detection": DetectionOptions,
    "elu": EluOptions,
    "fir": FirOptions,
    "gather": GatherOptions,
    "gelu": GeluOptions,
    "gru": GruOptions,
    "hard_sigmoid": HardSigmoidOptions,
    "l2": L2Options,
    "layer_norm": LayerNormOptions,
    "leaky_relu": LeakyReluOptions,
    "lstm": LstmOptions,
    "matmul": MatmulOptions,
    "mirror_pad": MirrorPadOptions,
    "nms": NmsOptions,
    "normalize": NormalizeOptions,
    "pack": PackOptions,
    "picture_resize": PictureResizeOptions,
    "pool": PoolOptions,
    "quantize": QuantizeOptions,
    "quantized_recurrence": QuantizedRecurrenceOptions,
    "reduce": ReduceOptions,
    "resize": ResizeOptions,
    "scatter": ScatterOptions,
    "softmax": SoftmaxOptions,
    "spectrogram": SpectrogramOptions,
    "stft": StftOptions,
    "strided_matmul": StridedOptions,
    "strided_slice": StridedSliceOptions,
    "svdf": SvdfOptions,
    "trees": TreeOptions,
    "unpack": UnpackOptions,
}
