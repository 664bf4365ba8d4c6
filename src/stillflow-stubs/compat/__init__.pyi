# Written by `python tools/write_stubs.py`.
from stillflow.api.platform import compat as _api_platform_compat
from stillflow.api.platform.compat import (as_bytes as as_bytes, as_str_any as as_str_any, as_text as as_text,
    bytes_or_text_types as bytes_or_text_types, complex_types as complex_types,
    forward_compatible as forward_compatible, integral_types as integral_types, path_to_str as path_to_str,
    real_types as real_types)
from stillflow.compat import v1 as v1, v2 as v2
from stillflow.core.shapes import dimension_at_index as dimension_at_index, dimension_value as dimension_value
as_str = _api_platform_compat.as_text
