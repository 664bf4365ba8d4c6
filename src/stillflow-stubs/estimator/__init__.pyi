# Written by `python tools/write_stubs.py`.
from stillflow.api.estimator.canned.estimators import (BaselineClassifier as BaselineClassifier,
    BaselineEstimator as BaselineEstimator, BaselineRegressor as BaselineRegressor, DNNClassifier as DNNClassifier,
    DNNEstimator as DNNEstimator, DNNLinearCombinedClassifier as DNNLinearCombinedClassifier,
    DNNLinearCombinedEstimator as DNNLinearCombinedEstimator, DNNLinearCombinedRegressor as DNNLinearCombinedRegressor,
    DNNRegressor as DNNRegressor, LinearClassifier as LinearClassifier, LinearEstimator as LinearEstimator,
    LinearRegressor as LinearRegressor)
from stillflow.api.estimator.canned.parsing import (classifier_parse_example_spec as classifier_parse_example_spec,
    regressor_parse_example_spec as regressor_parse_example_spec)
from stillflow.api.estimator.estimator import Estimator as Estimator
from stillflow.api.estimator.export.exporters import (BestExporter as BestExporter, Exporter as Exporter,
    FinalExporter as FinalExporter, LatestExporter as LatestExporter)
from stillflow.api.estimator.extenders import add_metrics as add_metrics
from stillflow.api.estimator.heads.base import Head as Head
from stillflow.api.estimator.heads.classification import (BinaryClassHead as BinaryClassHead,
    MultiClassHead as MultiClassHead, MultiLabelHead as MultiLabelHead)
from stillflow.api.estimator.heads.multiple import MultiHead as MultiHead
from stillflow.api.estimator.heads.regression import (LogisticRegressionHead as LogisticRegressionHead,
    PoissonRegressionHead as PoissonRegressionHead, RegressionHead as RegressionHead)
from stillflow.api.estimator.run_config import RunConfig as RunConfig
from stillflow.api.estimator.spec import EstimatorSpec as EstimatorSpec, ModeKeys as ModeKeys
from stillflow.api.estimator.train_and_evaluate import (EvalSpec as EvalSpec, TrainSpec as TrainSpec,
    train_and_evaluate as train_and_evaluate)
from stillflow.api.estimator.warm_start import WarmStartSettings as WarmStartSettings
from stillflow.api.saving.initial_values import VocabInfo as VocabInfo
from stillflow.api.train.hook_protocol import (SecondOrStepTimer as SecondOrStepTimer, SessionRunArgs as SessionRunArgs,
    SessionRunContext as SessionRunContext, SessionRunHook as SessionRunHook, SessionRunValues as SessionRunValues)
from stillflow.api.train.hooks import (FeedFnHook as FeedFnHook, FinalOpsHook as FinalOpsHook,
    GlobalStepWaiterHook as GlobalStepWaiterHook, LoggingTensorHook as LoggingTensorHook,
    NanLossDuringTrainingError as NanLossDuringTrainingError, NanTensorHook as NanTensorHook,
    StopAtStepHook as StopAtStepHook)
from stillflow.api.train.saving_hooks import (CheckpointSaverHook as CheckpointSaverHook,
    CheckpointSaverListener as CheckpointSaverListener, ProfilerHook as ProfilerHook,
    StepCounterHook as StepCounterHook, SummarySaverHook as SummarySaverHook)
from stillflow.estimator import experimental as experimental, export as export, inputs as inputs, tpu as tpu
