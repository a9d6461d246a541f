/* Every kernel, by the number that model files hold. A number is never reused, nor its parameters changed:
 * a better kernel gets a new one, and the old one's moves to retired_kernels.h. No release had 11.
 * An export's table takes four bytes for each number up to its highest, so take the lowest that is free. */
NN_KERNEL(4, dense_s8)
NN_KERNEL(5, clamp_s8)
NN_KERNEL(6, add_s8)
NN_KERNEL(7, average_pool_s8)
NN_KERNEL(8, max_pool_s8)
NN_KERNEL(9, softmax_s8)
NN_KERNEL(10, lanes_s8)
NN_KERNEL(12, conv_panel_s8)
NN_KERNEL(13, conv_small_s8)
NN_KERNEL(14, depthwise_plane_s8)
NN_KERNEL(15, depthwise_small_s8)
NN_KERNEL(16, winograd_s8)

/* From 17: weights in 4 bits. */
NN_KERNEL(17, conv_panel_s4)
NN_KERNEL(18, conv_small_s4)
NN_KERNEL(19, dense_s4)

/* From 20: operators without weights. */
NN_KERNEL(20, copy)
NN_KERNEL(21, copy_where)
NN_KERNEL(22, gather)
NN_KERNEL(23, resize_nearest)
NN_KERNEL(24, resize_bilinear)
NN_KERNEL(25, lookup)
NN_KERNEL(26, interpolate_s16)
NN_KERNEL(27, piecewise)
NN_KERNEL(28, sigmoid_s16)
NN_KERNEL(29, rsqrt_s16)
NN_KERNEL(30, quantize)
NN_KERNEL(31, dequantize)
NN_KERNEL(32, cast)
NN_KERNEL(33, map_f32)
NN_KERNEL(34, map_exponential_f32)
NN_KERNEL(35, map_libm_f32)
NN_KERNEL(36, arithmetic_f32)
NN_KERNEL(37, arithmetic_libm_f32)
NN_KERNEL(38, arithmetic_integer)
NN_KERNEL(39, arithmetic_quantized)
NN_KERNEL(40, multiply_s8)
NN_KERNEL(41, compare)
NN_KERNEL(42, reduce_f32)
NN_KERNEL(43, reduce_integer)
NN_KERNEL(44, sum_quantized)
NN_KERNEL(45, arg_extreme)
NN_KERNEL(46, normalize_f32)
NN_KERNEL(47, normalize_quantized)
NN_KERNEL(48, softmax_f32)
NN_KERNEL(49, softmax_s16)
NN_KERNEL(50, log_softmax_s8)

/* From 51: more with weights in 4 bits. */
NN_KERNEL(51, winograd_s4)
NN_KERNEL(52, dense_wide_s4)
NN_KERNEL(53, conv_f32_s4)
NN_KERNEL(54, dense_f32_s4)
NN_KERNEL(55, gather_s4)

/* From 60: operators with weights or windows, in the other types. */
NN_KERNEL(60, repeat)
NN_KERNEL(61, conv_f32)
NN_KERNEL(62, dense_f32)
NN_KERNEL(63, depthwise_f32)
NN_KERNEL(64, conv_wide)
NN_KERNEL(65, dense_wide)
NN_KERNEL(66, depthwise_wide)
NN_KERNEL(67, flip_sign)
NN_KERNEL(68, pool_f32)
NN_KERNEL(69, pool_wide)
NN_KERNEL(70, interleave)
NN_KERNEL(71, matmul_f32)
NN_KERNEL(72, matmul_wide)
NN_KERNEL(73, lstm_f32)
NN_KERNEL(74, lstm_wide)
NN_KERNEL(75, gru_f32)
NN_KERNEL(76, svdf_f32)
NN_KERNEL(77, svdf_s8)
NN_KERNEL(78, detection)
NN_KERNEL(79, lanes_f32)
NN_KERNEL(80, lstm_s8)
NN_KERNEL(81, standardize_f32)

/* From 82: short forms of int8 operators without weights. */
NN_KERNEL(82, blend_s8)
NN_KERNEL(83, bend_s8)
NN_KERNEL(84, softmax_many_s8)

/* From 85: 16-bit activations. */
NN_KERNEL(85, conv_s16)
NN_KERNEL(86, quantize_s16)
NN_KERNEL(87, arithmetic_s16)

/* From 88: attention and normalisation in int8. */
NN_KERNEL(88, matmul_s8)
NN_KERNEL(89, matvec_s8)
NN_KERNEL(90, standardize_s8)
NN_KERNEL(91, difference_s8)

/* From 92: recurrent layers in integers, whole or unrolled. */
NN_KERNEL(92, gru_s16)
NN_KERNEL(93, lstm_s16)
NN_KERNEL(94, dense_shared_s8)

/* From 95: dynamic quantisation. */
NN_KERNEL(95, dynamic_quantize)
NN_KERNEL(96, subtract_zero_point)
NN_KERNEL(97, sums_to_floats)

/* From 100: for layers that run by rows. */
NN_KERNEL(100, running_sums_s8)

/* From 101: indices that are known only at run time, running sums, and rarer functions. */
NN_KERNEL(101, find_rows)
NN_KERNEL(102, scatter)
NN_KERNEL(103, scatter_combine)
NN_KERNEL(104, update_slice)
NN_KERNEL(105, accumulate)
NN_KERNEL(106, map_hyperbolic_f32)
NN_KERNEL(107, map_angle_f32)

/* From 108: classical machine learning, and spectra inside a model. */
NN_KERNEL(108, tree_ensemble)
NN_KERNEL(109, squared_distances)
NN_KERNEL(110, pairwise_coupling)
NN_KERNEL(111, stft)

/* From 120: for the C API. */
NN_KERNEL(120, user_operator)

/* From 140: stages before and after a model. */
NN_KERNEL(140, resize_picture)
NN_KERNEL(141, normalize_affine)
NN_KERNEL(142, spectrogram)
NN_KERNEL(143, fir)
NN_KERNEL(144, biquad)
NN_KERNEL(145, top_k)
NN_KERNEL(146, nms)
NN_KERNEL(147, lookup_by_channel)
