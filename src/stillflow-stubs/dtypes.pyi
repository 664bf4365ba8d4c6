# Written by `python tools/write_stubs.py`.
from stillflow import as_string as as_string
from stillflow.api.math.complex_numbers import complex as complex
from stillflow.api.math.elementwise import cast as cast, saturate_cast as saturate_cast
from stillflow.core import dtypes as _core_dtypes
from stillflow.core.dtypes import (DType as DType, QUANTIZED_DTYPES as QUANTIZED_DTYPES, as_dtype as as_dtype,
    bfloat16 as bfloat16, bool as bool, complex128 as complex128, complex64 as complex64, double as double,
    float16 as float16, float32 as float32, int16 as int16, int32 as int32, int64 as int64, int8 as int8,
    qint16 as qint16, qint32 as qint32, qint8 as qint8, quint16 as quint16, quint8 as quint8, resource as resource,
    string as string, uint16 as uint16, uint32 as uint32, uint64 as uint64, uint8 as uint8, variant as variant)
float64 = _core_dtypes.double
half = _core_dtypes.float16
