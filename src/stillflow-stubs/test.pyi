# Written by `python tools/write_stubs.py`.
from stillflow.api.platform import hardware as _api_platform_hardware, modes as _api_platform_modes
from stillflow.api.platform.gradient_checker import (compute_gradient_error as compute_gradient_error,
    compute_gradient as compute_gradient)
from stillflow.api.platform.hardware import (gpu_device_name as gpu_device_name,
    is_built_with_cuda as is_built_with_cuda, is_gpu_available as is_gpu_available)
from stillflow.api.platform.test_case import (TestCase as TestCase, assert_equal_graph_def as assert_equal_graph_def,
    get_temp_dir as get_temp_dir, main as main, mock as mock, test_src_dir_path as test_src_dir_path)
is_built_with_gpu_support = _api_platform_hardware.is_built_with_cuda
is_built_with_rocm = _api_platform_modes.never
