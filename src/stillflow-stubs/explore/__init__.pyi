# Written by `python tools/write_stubs.py`.
from stillflow.explore.gradient_paths import why_no_gradient as why_no_gradient
from stillflow.explore.viewing import view as view
from stillflow.explore.walking import (downstream as downstream, find as find, path as path,
    required_feeds as required_feeds, upstream as upstream, variables_of as variables_of)
