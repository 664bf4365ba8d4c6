# Written by `python tools/write_stubs.py`.
from stillflow import (dequantize as dequantize,
    fake_quant_with_min_max_args_gradient as fake_quant_with_min_max_args_gradient,
    fake_quant_with_min_max_args as fake_quant_with_min_max_args,
    fake_quant_with_min_max_vars_gradient as fake_quant_with_min_max_vars_gradient,
    fake_quant_with_min_max_vars_per_channel_gradient as fake_quant_with_min_max_vars_per_channel_gradient,
    fake_quant_with_min_max_vars_per_channel as fake_quant_with_min_max_vars_per_channel,
    fake_quant_with_min_max_vars as fake_quant_with_min_max_vars, quantized_concat as quantized_concat)
from stillflow.api.math.quantizing import quantize_and_dequantize as quantize_and_dequantize, quantize as quantize
