# Written by `python tools/write_stubs.py`.
from typing import Any
def bitwise_and(x: Any, y: Any, name: Any = None) -> Any:
    """Builds one BitwiseAnd op. Inputs: x (T), y (T). Outputs: z (T)."""
def bitwise_or(x: Any, y: Any, name: Any = None) -> Any:
    """Builds one BitwiseOr op. Inputs: x (T), y (T). Outputs: z (T)."""
def bitwise_xor(x: Any, y: Any, name: Any = None) -> Any:
    """Builds one BitwiseXor op. Inputs: x (T), y (T). Outputs: z (T)."""
def invert(x: Any, name: Any = None) -> Any:
    """Builds one Invert op. Inputs: x (T). Outputs: y (T)."""
def left_shift(x: Any, y: Any, name: Any = None) -> Any:
    """Builds one LeftShift op. Inputs: x (T), y (T). Outputs: z (T)."""
def right_shift(x: Any, y: Any, name: Any = None) -> Any:
    """Builds one RightShift op. Inputs: x (T), y (T). Outputs: z (T)."""
