# Written by `python tools/write_stubs.py`.
from stillflow.api.platform.resource_loader import (get_data_files_path as get_data_files_path,
    get_path_to_datafile as get_path_to_datafile, readahead_file_path as readahead_file_path)
