"""Compiles another Python's bytecode for this one, if it has no branches or loops, as most Lambda layers do not.

Each instruction becomes one statement, and each value on the stack a numbered variable.
"""

from __future__ import annotations

import ast
import keyword
import types
from typing import Any

from stillflow.api.keras.bytecode.reading import Code, Era, Instruction, read_code

_ANY_ERA = {
    10: "+{}",
    11: "-{}",
    12: "not {}",
    15: "~{}",
    25: "{}[{}]",
}
_OLD_SIGNS = {16: "@", 19: "**", 20: "*", 22: "%", 23: "+", 24: "-", 26: "//", 27: "/", 64: "&", 65: "^", 66: "|"}
_OLD_IN_PLACE_SIGNS = {28: "//", 29: "/", 55: "+", 56: "-", 57: "*", 59: "%", 67: "**"}
_NEW_SIGNS = ("+", "&", "//", "<<", "@", "*", "%", "|", "**", ">>", "-", "/", "^")
_COMPARISONS = ("<", "<=", "==", "!=", ">", ">=", "in", "not in", "is", "is not")
# NOP, and since 3.11 PUSH_NULL, COPY_FREE_VARS, RESUME and PRECALL, which only prepare the interpreter.
_NEW_IDLE = (2, 9, 149, 151, 166)


def _identifier(name: Any) -> str:
    if not isinstance(name, str) or not name.isidentifier() or keyword.iskeyword(name) or name.startswith("_stack"):
        raise ValueError(f"it uses the name {name!r}")
    return name


class _Translator:
    def __init__(self, code: Code) -> None:
        self.code = code
        self.lines: list[str] = []
        self._stack: list[str] = []
        self._constants: dict[str, Any] = {}
        self._keywords: tuple[str, ...] = ()

    def _pop(self, count: int) -> list[str]:
        return [self._stack.pop() for _ in range(count)][::-1]

    def _push(self, expression: str) -> None:
        self._stack.append(f"_stack{len(self.lines)}")
        self.lines.append(f"{self._stack[-1]} = {expression}")

    def _apply(self, template: str) -> None:
        self._push(template.format(*self._pop(template.count("{}"))))

    def _load_constant(self, index: int) -> None:
        self._push(ast.unparse(ast.Constant(self.code.constants[index])))
        self._constants[self._stack[-1]] = self.code.constants[index]

    def _call(self, count: int, keywords: tuple[str, ...] = ()) -> None:
        function, *values = self._pop(count + 1)
        prefixes = [""] * (count - len(keywords)) + [f"{_identifier(name)}=" for name in keywords]
        self._push(f"{function}({', '.join(map(str.__add__, prefixes, values))})")

    def _call_with_pairs(self, argument: int) -> None:
        """Until 3.5, each keyword lies on the stack under its value."""
        pairs = self._pop(2 * (argument >> 8))
        self._stack += pairs[1::2]
        self._call((argument & 255) + (argument >> 8), tuple(self._constants[name] for name in pairs[::2]))

    def _operate(self, sign: str, in_place: bool) -> None:
        if in_place:
            right = self._stack.pop()
            self.lines.append(f"{self._stack[-1]} {sign}= {right}")
        else:
            self._apply(f"{{}} {sign} {{}}")

    def translate(self, instruction: Instruction) -> None:
        opcode, argument, caches = instruction
        code, is_new = self.code, self.code.era is Era.SINCE_3_11
        match opcode:
            case 1:  # POP_TOP
                self._stack.pop()
            case 83:  # RETURN_VALUE
                self.lines.append(f"return {self._stack.pop()}")
            case 92:  # UNPACK_SEQUENCE
                targets = [f"_stack{len(self.lines)}_{index}" for index in range(argument)]
                self.lines.append(f"[{', '.join(targets)}] = {self._stack.pop()}")
                self._stack += reversed(targets)
            case 100:  # LOAD_CONST
                self._load_constant(argument)
            case 102 | 103:  # BUILD_TUPLE, BUILD_LIST
                self._apply(("(%s)" if opcode == 102 else "[%s]") % ("{}, " * argument))
            case 106 | 160:  # LOAD_ATTR, LOAD_METHOD
                self._apply("{}." + _identifier(code.names[argument >> (opcode == 106 and caches == 9)]))
            case 107:  # COMPARE_OP
                self._operate(_COMPARISONS[argument >> 4 * (caches == 1)], in_place=False)
            case 108:  # IMPORT_NAME
                self._push(f"__import__({code.names[argument]!r}, fromlist={self._pop(2)[1]})")
            case 109:  # IMPORT_FROM
                self._push(f"{self._stack[-1]}.{_identifier(code.names[argument])}")
            case 116:  # LOAD_GLOBAL
                self._push(_identifier(code.names[argument >> is_new]))
            case 124:  # LOAD_FAST
                self._push(_identifier(code.local_names[argument]))
            case 125:  # STORE_FAST
                self.lines.append(f"{_identifier(code.local_names[argument])} = {self._stack.pop()}")
            case 133:  # BUILD_SLICE
                self._apply(f"slice({'{}, ' * argument})")
            case 162:  # LIST_EXTEND
                self._apply("[*{}, *{}]")
            case _ if opcode in _ANY_ERA:
                self._apply(_ANY_ERA[opcode])
            case _ if not (self._translate_new if is_new else self._translate_old)(opcode, argument):
                raise ValueError(f"it has a branch, a loop or another unusual instruction (number {opcode})")

    def _translate_old(self, opcode: int, argument: int) -> bool:
        era = self.code.era
        match opcode:
            case 2 | 3:  # ROT_TWO, ROT_THREE
                self._stack.insert(1 - opcode, self._stack.pop())
            case 131 if era < Era.UNTIL_3_10:  # CALL_FUNCTION
                self._call_with_pairs(argument)
            case 131 | 161:  # CALL_FUNCTION, CALL_METHOD
                self._call(argument)
            case 136:  # LOAD_DEREF
                self._push(_identifier(self.code.free_names[argument]))
            case 141 if era is Era.UNTIL_3_10:  # CALL_FUNCTION_KW
                self._call(argument, self._constants[self._stack.pop()])
            case _ if sign := _OLD_SIGNS.get(opcode) or _OLD_IN_PLACE_SIGNS.get(opcode):
                self._operate(sign, opcode in _OLD_IN_PLACE_SIGNS)
            case _:
                return opcode == 9
        return True

    def _translate_new(self, opcode: int, argument: int) -> bool:
        match opcode:
            case 26:  # BINARY_SLICE
                self._apply("{}[{}:{}]")
            case 99:  # SWAP
                self._stack[-1], self._stack[-argument] = self._stack[-argument], self._stack[-1]
            case 122:  # BINARY_OP
                self._operate(_NEW_SIGNS[argument % len(_NEW_SIGNS)], argument >= len(_NEW_SIGNS))
            case 137:  # LOAD_DEREF
                self._push(_identifier(self.code.local_names[argument]))
            case 171:  # CALL
                self._call(argument, self._keywords)
                self._keywords = ()
            case 172:  # KW_NAMES
                self._keywords = self.code.constants[argument]
            case _:
                return opcode in _NEW_IDLE
        return True


def translate(data: bytes) -> tuple[types.CodeType, tuple[str, ...]]:
    """The same function's code for this Python, and the names of the values in the stored closure. Nothing is run."""
    try:
        translator = _Translator(code := read_code(data))
        for instruction in code.instructions:
            translator.translate(instruction)
        free, parameters = (
            ", ".join(map(_identifier, each)) for each in (code.free_names, code.local_names[: code.argument_count])
        )
        source = "\n  ".join([f"def closure({free}):\n def stored({parameters}):", *translator.lines])
        compiled = compile(source, "<Lambda layer>", "exec")
    except (LookupError, SyntaxError, TypeError) as error:
        raise ValueError("it is damaged") from error
    for _ in range(2):
        (compiled,) = (each for each in compiled.co_consts if isinstance(each, types.CodeType))
    return compiled, code.free_names
