# Written by `python tools/write_stubs.py`.
import stillflow as _stillflow
from stillflow import as_string as as_string
from stillflow.api.ragged.text import (bytes_split as bytes_split, ngrams as ngrams,
    unicode_decode_with_offsets as unicode_decode_with_offsets, unicode_decode as unicode_decode,
    unicode_encode as unicode_encode, unicode_split_with_offsets as unicode_split_with_offsets,
    unicode_split as unicode_split)
from stillflow.api.text import strings as _api_text_strings
from stillflow.api.text.strings import (length as length, reduce_join as reduce_join,
    regex_full_match as regex_full_match, regex_replace as regex_replace, split as split, substr as substr,
    to_hash_bucket as to_hash_bucket, to_number as to_number)
from typing import Any
format = _api_text_strings.string_format
join = _stillflow.string_join
def lower(input: Any, encoding: Any = '', name: Any = None) -> Any:
    """Builds one StringLower op. Inputs: input (string). Outputs: output (string)."""
strip = _stillflow.string_strip
to_hash_bucket_fast = _stillflow.string_to_hash_bucket_fast
to_hash_bucket_strong = _stillflow.string_to_hash_bucket_strong
def unicode_script(input: Any, name: Any = None) -> Any:
    """Builds one UnicodeScript op. Inputs: input (int32). Outputs: output (int32)."""
def unicode_transcode(input: Any, input_encoding: Any, output_encoding: Any, errors: Any = 'replace',
        replacement_char: Any = 65533, replace_control_characters: Any = False, name: Any = None) -> Any:
    """Builds one UnicodeTranscode op. Inputs: input (string). Outputs: output (string)."""
def unsorted_segment_join(inputs: Any, segment_ids: Any, num_segments: Any, separator: Any = ...,
        name: Any = None) -> Any:
    """Builds one UnsortedSegmentJoin op. Inputs: inputs (string), segment_ids (Tindices), num_segments (Tnumsegments).
    Outputs: output (string)."""
def upper(input: Any, encoding: Any = '', name: Any = None) -> Any:
    """Builds one StringUpper op. Inputs: input (string). Outputs: output (string)."""
