# Written by `python tools/write_stubs.py`.
from stillflow.api.keras.downloads import get_file as get_file
from stillflow.api.keras.encodings import normalize as normalize, to_categorical as to_categorical
from stillflow.api.keras.engine.input_layer import get_source_inputs as get_source_inputs
from stillflow.api.keras.hdf5_matrix import HDF5Matrix as HDF5Matrix
from stillflow.api.keras.layers.kernel_orders import convert_all_kernels_in_model as convert_all_kernels_in_model
from stillflow.api.keras.plotting import model_to_dot as model_to_dot, plot_model as plot_model
from stillflow.api.keras.progress import Progbar as Progbar
from stillflow.api.keras.replicas import multi_gpu_model as multi_gpu_model
from stillflow.api.keras.sequences import (GeneratorEnqueuer as GeneratorEnqueuer, OrderedEnqueuer as OrderedEnqueuer,
    SequenceEnqueuer as SequenceEnqueuer, Sequence as Sequence)
from stillflow.api.keras.serialization import (CustomObjectScope as CustomObjectScope,
    custom_object_scope as custom_object_scope, deserialize_keras_object as deserialize_keras_object,
    get_custom_objects as get_custom_objects, serialize_keras_object as serialize_keras_object)
