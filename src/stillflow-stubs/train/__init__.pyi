# Written by `python tools/write_stubs.py`.
from stillflow.api.saving.importer import write_graph as write_graph
from stillflow.api.saving.initial_values import (VocabInfo as VocabInfo, init_from_checkpoint as init_from_checkpoint,
    warm_start as warm_start)
from stillflow.api.saving.management import (checkpoint_exists as checkpoint_exists,
    checkpoints_iterator as checkpoints_iterator, generate_checkpoint_state_proto as generate_checkpoint_state_proto,
    get_checkpoint_mtimes as get_checkpoint_mtimes, get_checkpoint_state as get_checkpoint_state,
    latest_checkpoint as latest_checkpoint, remove_checkpoint as remove_checkpoint,
    update_checkpoint_state as update_checkpoint_state)
from stillflow.api.saving.meta_graph_export import export_meta_graph as export_meta_graph
from stillflow.api.saving.object_checkpoints import CheckpointManager as CheckpointManager, Checkpoint as Checkpoint
from stillflow.api.saving.readers import (NewCheckpointReader as NewCheckpointReader, list_variables as list_variables,
    load_checkpoint as load_checkpoint, load_variable as load_variable)
from stillflow.api.saving.saver import Saver as Saver, import_meta_graph as import_meta_graph
from stillflow.api.summary.writer import summary_iterator as summary_iterator
from stillflow.api.train import schedules as _api_train_schedules
from stillflow.api.train.batching import (batch_join as batch_join, batch as batch,
    maybe_batch_join as maybe_batch_join, maybe_batch as maybe_batch,
    maybe_shuffle_batch_join as maybe_shuffle_batch_join, maybe_shuffle_batch as maybe_shuffle_batch,
    shuffle_batch_join as shuffle_batch_join, shuffle_batch as shuffle_batch)
from stillflow.api.train.clusters import ClusterSpec as ClusterSpec, replica_device_setter as replica_device_setter
from stillflow.api.train.coordinator import Coordinator as Coordinator, LooperThread as LooperThread
from stillflow.api.train.global_step import (assert_global_step as assert_global_step,
    create_global_step as create_global_step, get_global_step as get_global_step,
    get_or_create_global_step as get_or_create_global_step, global_step as global_step)
from stillflow.api.train.hook_protocol import (SecondOrStepTimer as SecondOrStepTimer, SessionRunArgs as SessionRunArgs,
    SessionRunContext as SessionRunContext, SessionRunHook as SessionRunHook, SessionRunValues as SessionRunValues)
from stillflow.api.train.hooks import (FeedFnHook as FeedFnHook, FinalOpsHook as FinalOpsHook,
    GlobalStepWaiterHook as GlobalStepWaiterHook, LoggingTensorHook as LoggingTensorHook,
    NanLossDuringTrainingError as NanLossDuringTrainingError, NanTensorHook as NanTensorHook,
    StopAtStepHook as StopAtStepHook)
from stillflow.api.train.monitored_session import (ChiefSessionCreator as ChiefSessionCreator,
    MonitoredSession as MonitoredSession, MonitoredTrainingSession as MonitoredTrainingSession,
    SessionCreator as SessionCreator, SingularMonitoredSession as SingularMonitoredSession,
    WorkerSessionCreator as WorkerSessionCreator)
from stillflow.api.train.moving_averages import ExponentialMovingAverage as ExponentialMovingAverage
from stillflow.api.train.optimizer import Optimizer as Optimizer
from stillflow.api.train.optimizers import (AdadeltaOptimizer as AdadeltaOptimizer,
    AdagradDAOptimizer as AdagradDAOptimizer, AdagradOptimizer as AdagradOptimizer, AdamOptimizer as AdamOptimizer,
    FtrlOptimizer as FtrlOptimizer, GradientDescentOptimizer as GradientDescentOptimizer,
    MomentumOptimizer as MomentumOptimizer, ProximalAdagradOptimizer as ProximalAdagradOptimizer,
    ProximalGradientDescentOptimizer as ProximalGradientDescentOptimizer, RMSPropOptimizer as RMSPropOptimizer)
from stillflow.api.train.producers import (input_producer as input_producer, limit_epochs as limit_epochs,
    match_filenames_once as match_filenames_once, range_input_producer as range_input_producer,
    slice_input_producer as slice_input_producer, string_input_producer as string_input_producer)
from stillflow.api.train.queue_runners import (QueueRunner as QueueRunner, add_queue_runner as add_queue_runner,
    start_queue_runners as start_queue_runners)
from stillflow.api.train.saving_hooks import (CheckpointSaverHook as CheckpointSaverHook,
    CheckpointSaverListener as CheckpointSaverListener, ProfilerHook as ProfilerHook,
    StepCounterHook as StepCounterHook, SummarySaverHook as SummarySaverHook)
from stillflow.api.train.scaffold import Scaffold as Scaffold
from stillflow.api.train.schedules import (cosine_decay_restarts as cosine_decay_restarts, cosine_decay as cosine_decay,
    exponential_decay as exponential_decay, inverse_time_decay as inverse_time_decay,
    linear_cosine_decay as linear_cosine_decay, natural_exp_decay as natural_exp_decay,
    noisy_linear_cosine_decay as noisy_linear_cosine_decay, piecewise_constant as piecewise_constant,
    polynomial_decay as polynomial_decay)
from stillflow.api.train.session_manager import SessionManager as SessionManager
from stillflow.api.train.supervisor import Supervisor as Supervisor, basic_train_loop as basic_train_loop
from stillflow.train import experimental as experimental, queue_runner as queue_runner
from typing import Any
class BytesList(Any):
    """The protobuf message tensorflow.BytesList. Its fields: value."""
class ClusterDef(Any):
    """The protobuf message tensorflow.ClusterDef. Its fields: job."""
class Example(Any):
    """The protobuf message tensorflow.Example. Its fields: features."""
class Feature(Any):
    """The protobuf message tensorflow.Feature. Its fields: bytes_list, float_list, int64_list."""
class FeatureList(Any):
    """The protobuf message tensorflow.FeatureList. Its fields: feature."""
class FeatureLists(Any):
    """The protobuf message tensorflow.FeatureLists. Its fields: feature_list."""
class Features(Any):
    """The protobuf message tensorflow.Features. Its fields: feature."""
class FloatList(Any):
    """The protobuf message tensorflow.FloatList. Its fields: value."""
class Int64List(Any):
    """The protobuf message tensorflow.Int64List. Its fields: value."""
class JobDef(Any):
    """The protobuf message tensorflow.JobDef. Its fields: name, tasks."""
class SaverDef(Any):
    """The protobuf message tensorflow.SaverDef. Its fields: filename_tensor_name, save_tensor_name, restore_op_name,
    max_to_keep, sharded, keep_checkpoint_every_n_hours, version."""
class SequenceExample(Any):
    """The protobuf message tensorflow.SequenceExample. Its fields: context, feature_lists."""
class ServerDef(Any):
    """The protobuf message tensorflow.ServerDef. Its fields: cluster, job_name, task_index, default_session_config,
    protocol."""
piecewise_constant_decay = _api_train_schedules.piecewise_constant
