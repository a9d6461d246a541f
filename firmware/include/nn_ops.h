/* Operators as direct calls. They run the kernels of compiled models, and on the CPU they never allocate.
 *
 * The caller shapes and backs the output (else SHAPE_MISMATCH or TENSOR_NO_DATA). Element-wise operators may work in
 * place; otherwise an output that shares bytes with an input is refused with INVALID_PARAMETER.
 *
 * Tensors are F32, F16, or integers of up to 32 bits with scales, in any mix unless a function says otherwise.
 * Integers without scales must all have one type (else TYPE_MISMATCH, or INVALID_QUANT if only some have scales):
 * one of 8 or 16 bits, or in arithmetic and reductions also I32 or I64. The rest is TENSOR_TYPE_UNSUPPORTED.
 *
 * Images are [batch, height, width, channels]. Windows, strides and dilations have an entry for each of those axes,
 * and paddings a head and a tail for each; batch and channels take only 1 and 0 (else INVALID_PARAMETER).
 * A `bias`, a `cache`, a `padding` and a `dilation` may be NULL. A cache is a tensor of any type, which is overwritten.
 */
#ifndef NN_OPS_H
#define NN_OPS_H

#include "nn_tensor.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef enum {
    NNActivation_Linear = 0,
    NNActivation_ReLU,
    NNActivation_ReLU6,
    NNActivation_Sigmoid,
    NNActivation_SigmoidFast,
    NNActivation_Tanh,
    NNActivation_FORCE_32_BITS = 0x7FFFFFFF
} NNActivation;

/* Arithmetic, broadcast by numpy's rules. Integers without scales wrap around; their quotient is cut towards zero,
 * and is 0 for a divisor of 0. */
NNError nn_add(NNTensor *output, NNTensor *input_a, NNTensor *input_b);
NNError nn_subtract(NNTensor *output, NNTensor *input_a, NNTensor *input_b);
NNError nn_multiply(NNTensor *output, NNTensor *input_a, NNTensor *input_b);
NNError nn_divide(NNTensor *output, NNTensor *input_a, NNTensor *input_b);

/* Functions of each element. */
NNError nn_abs(NNTensor *output, NNTensor *input);
NNError nn_sqrt(NNTensor *output, NNTensor *input);
NN_SINCE_2_4 NNError nn_log(NNTensor *output, NNTensor *input);
NN_SINCE_2_4 NNError nn_exp(NNTensor *output, NNTensor *input);
NNError nn_sigmoid(NNTensor *output, NNTensor *input);
NNError nn_tanh(NNTensor *output, NNTensor *input);
NNError nn_relu(NNTensor *output, NNTensor *input);
NNError nn_relu6(NNTensor *output, NNTensor *input);

/* 1 / sqrt(x + epsilon); NULL stands for 0. */
NNError nn_rsqrt(NNTensor *output, NNTensor *input, const float *epsilon);

/* 1 / (1 + |x|). Despite its name this is even, and no sigmoid. */
NNError nn_sigmoid_fast(NNTensor *output, NNTensor *input);

/* Hard swish: x * relu6(x + 3) / 6. */
NN_SINCE_2_4 NNError nn_swish(NNTensor *output, NNTensor *input);

/* Negative elements times `alpha`. */
NN_SINCE_2_4 NNError nn_leaky_relu(NNTensor *output, NNTensor *input, float alpha);

/* Negative elements times their weights, which repeat a whole number of times over the flat input. */
NN_SINCE_2_4 NNError nn_prelu(NNTensor *output, NNTensor *input, NNTensor *weights);

/* Along the last axis. */
NNError nn_softmax(NNTensor *output, NNTensor *input);

/* scale * (x - mean) / sqrt(variance + epsilon) + offset. Each has one value, or one per index of the last axis; the
 * last three may be NULL. It needs no cache. */
NNError nn_batchnorm(NNTensor *output, NNTensor *cache, NNTensor *input, NNTensor *mean, NNTensor *variance,
                     NNTensor *offset, NNTensor *scale, NNTensor *epsilon);

#define NN_NORMALIZE_SCALE_IS_STDDEV 1

/* (x - base) * scale * global_scale + shift. With NN_NORMALIZE_SCALE_IS_STDDEV, the only flag, the scale is replaced
 * by 1 / sqrt(scale * scale + epsilon).
 *
 * The input is NHWC or HWC with 1, 3 or 4 channels (else INVALID_SHAPE), and U8, I8, U16, I16, I32 or F32. The output
 * has its shape and type. Quantisation is ignored: the stored numbers are computed on as floats, then rounded with
 * ties to even and saturated; NaN becomes 0. `base` and `scale` are F32. Counted from the last, each of their axes
 * has the input's size or 1 (else SHAPE_MISMATCH). */
NNError nn_normalize(NNTensor *output, NNTensor *input, NNTensor *base, NNTensor *scale, float global_scale,
                     float shift, float epsilon, uint32_t flags);

/* The same, for pictures of one type and one number of channels that differ in size. `base` and `scale` have one
 * value, or one per channel. Every picture is checked before any is written. */
NNError nn_normalize_batch(int32_t count, NNTensor *outputs[NN_ARRAY_PARAM(count)],
                           NNTensor *inputs[NN_ARRAY_PARAM(count)], NNTensor *base, NNTensor *scale, float global_scale,
                           float shift, float epsilon, uint32_t flags);

/* The product of two matrices (else INVALID_SHAPE), each of them transposed first if asked. A float `b` is copied
 * into a cache that can hold it; quantised ones use the cache as nn_conv_ex() does. */
NNError nn_matmul(NNTensor *output, NNTensor *a, NNTensor *b, bool transpose_a, bool transpose_b);
NNError nn_matmul_cache(NNTensor *output, NNTensor *cache, NNTensor *a, NNTensor *b, bool transpose_a,
                        bool transpose_b);

/* activation(input * weights + bias), for an input of [rows, ...]. The weights are [inputs, outputs] for nn_dense(),
 * and [outputs, inputs] for nn_linear(). Beside quantised operands, an integer bias without scales counts in steps
 * of the input's scale times the weights'. */
NNError nn_dense(NNTensor *output, NNTensor *input, NNTensor *weights, NNTensor *bias, NNActivation activation);
NNError nn_linear(NNTensor *output, NNTensor *input, NNTensor *weights, NNTensor *bias, NNActivation activation);

/* Convolution with a filter of [height, width, input channels / groups, output channels], and a bias as above.
 * With a cache of nn_conv_cache_size() bytes it runs a compiled model's kernel, and otherwise a plain loop. */
NNError nn_conv(NNTensor *output, NNTensor *cache, NNTensor *input, NNTensor *filter, NNTensor *bias,
                const int32_t stride[4], int groups, NNActivation activation);
NN_SINCE_2_3 NNError nn_conv_ex(NNTensor *output, NNTensor *cache, NNTensor *input, NNTensor *filter, NNTensor *bias,
                                const int32_t stride[4], const int32_t padding[8], const int32_t dilation[4],
                                int groups, NNActivation activation);

/* Bytes of cache that are enough for this filter of four dimensions. */
size_t nn_conv_cache_size(const NNTensor *filter);

/* The adjoint of nn_conv_ex(): the filter is [height, width, output channels, input channels], and the output has any
 * shape which that convolution would take to the input's. It needs no cache. */
NN_SINCE_2_4 NNError nn_transpose_conv2d_ex(NNTensor *output, NNTensor *cache, NNTensor *input, NNTensor *filter,
                                            NNTensor *bias, const int32_t stride[4], const int32_t padding[8],
                                            NNActivation activation);

/* Pools of F32, or of I8, U8 or I16 with at most one scale; the output has the input's type. Cells in the padding do
 * not count. They need no cache. */
NNError nn_maxpool(NNTensor *output, NNTensor *input, const int32_t window[4], const int32_t stride[4]);
NN_SINCE_2_3 NNError nn_maxpool_ex(NNTensor *output, NNTensor *input, const int32_t window[4], const int32_t stride[4],
                                   const int32_t padding[8], const int32_t dilation[4]);
NNError nn_avgpool(NNTensor *output, NNTensor *input, const int32_t window[4], const int32_t stride[4]);
NNError nn_avgpool_ex(NNTensor *output, NNTensor *input, NNTensor *cache, const int32_t window[4],
                      const int32_t stride[4], const int32_t padding[8], const int32_t dilation[4]);

/* Reduce the listed axes (else INVALID_AXIS), or all if there are none. Negative axes count from the end. A result
 * with no axes left has the shape [1]. The mean of integers without scales is cut towards zero. */
NNError nn_reduce_sum(NNTensor *output, NNTensor *input, int32_t n_axes, const int32_t axes[NN_ARRAY_PARAM(n_axes)],
                      bool keep_dims);
NNError nn_reduce_min(NNTensor *output, NNTensor *input, int32_t n_axes, const int32_t axes[NN_ARRAY_PARAM(n_axes)],
                      bool keep_dims);
NNError nn_reduce_max(NNTensor *output, NNTensor *input, int32_t n_axes, const int32_t axes[NN_ARRAY_PARAM(n_axes)],
                      bool keep_dims);
NNError nn_reduce_mean(NNTensor *output, NNTensor *input, int32_t n_axes, const int32_t axes[NN_ARRAY_PARAM(n_axes)],
                       bool keep_dims);
NNError nn_reduce_product(NNTensor *output, NNTensor *input, int32_t n_axes, const int32_t axes[NN_ARRAY_PARAM(n_axes)],
                          bool keep_dims);

/* Stretches an image to the output's height and width as TFLite does: mode 0 takes the nearest pixel, mode 1 blends
 * four. The types are those of the pools, and both tensors have the same quantisation (else INVALID_QUANT). */
NN_SINCE_2_4_18 NNError nn_resize(NNTensor *output, NNTensor *input, int mode, bool align_corners,
                                  bool half_pixel_centers);

/* Decodes an SSD's boxes, and keeps for each class the best that score above `score_threshold` and overlap no better
 * one by more than `iou_threshold`.
 *
 * For N anchors of (y, x, height, width), `score` is [N, classes] and `trans` [N, 4], with any leading axes of 1.
 * Scores are used as they are; offsets are divided by 10, 10, 5 and 5. `bbx_out_tensor` is F32, [classes, most, 4], and
 * gets (top, left, bottom, right), best first and then zeros. `bbx_out_dim_tensor` is I32, and gets each class's
 * count. A cache of 16 * N bytes saves decoding a box twice. */
NN_SINCE_2_4_28 NNError nn_ssd_decode_nms_standard_bbx(NNTensor *score, NNTensor *trans, NNTensor *anchors,
                                                       NNTensor *cache, float score_threshold, float iou_threshold,
                                                       int32_t max_output_size_per_class, NNTensor *bbx_out_tensor,
                                                       NNTensor *bbx_out_dim_tensor);

/* The same, where each row of `prediction` is an anchor's scores and then its four offsets. */
NN_SINCE_2_4_28 NNError nn_ssd_decode_nms_variance_bbx(NNTensor *prediction, NNTensor *anchors, NNTensor *cache,
                                                       float score_threshold, float iou_threshold,
                                                       int32_t max_output_size_per_class, NNTensor *bbx_out_tensor,
                                                       NNTensor *bbx_out_dim_tensor);

/* The same, for boxes that are decoded already. `input` is not used. */
NN_SINCE_2_4_25 NN_DEPRECATED_2_4_32 NNError nn_ssd_nms_full(NNTensor *input, NNTensor *bbx_tensor,
                                                             NNTensor *score_tensor, NNTensor *cache,
                                                             float score_threshold, float iou_threshold,
                                                             int32_t max_output_size, NNTensor *bbx_out_tensor,
                                                             NNTensor *bbx_out_dim_tensor);

#ifdef __cplusplus
}
#endif
#endif
