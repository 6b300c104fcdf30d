"""h-ATT-BiRNN (Yang et al., 2018). Needs only torch, numpy and numba, so it runs on a bare GPU machine."""
