# Written by `python tools/write_stubs.py`.
from stillflow.api.keras.callbacks.base import Callback as Callback, LambdaCallback as LambdaCallback
from stillflow.api.keras.callbacks.logs import (BaseLogger as BaseLogger, CSVLogger as CSVLogger, History as History,
    ProgbarLogger as ProgbarLogger, RemoteMonitor as RemoteMonitor)
from stillflow.api.keras.callbacks.monitors import (EarlyStopping as EarlyStopping,
    LearningRateScheduler as LearningRateScheduler, ModelCheckpoint as ModelCheckpoint,
    ReduceLROnPlateau as ReduceLROnPlateau, TerminateOnNaN as TerminateOnNaN)
from stillflow.api.keras.callbacks.tensorboard import TensorBoard as TensorBoard
