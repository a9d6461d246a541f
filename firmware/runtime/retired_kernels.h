/* The kernels that better ones have replaced. Files that call one are migrated: host/nnrig/nnm/migrate unpacks each. */
NN_RETIRED(1, conv_general_s8)
NN_RETIRED(2, conv_s8)
NN_RETIRED(3, depthwise_s8)
