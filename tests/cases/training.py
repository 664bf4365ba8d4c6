"""Optimizers, schedules, moving averages, hyperparameters, and sessions that manage themselves."""

import importlib
import os

import numpy as np

_START = np.array([[1.0, -2.0], [0.5, 3.0], [-0.2, 0.1], [2.0, 2.0]], np.float32)


def _train(tf, t, make, curve):
    """Three steps on dense and sparse gradients, for ref and resource variables, with every slot's final value."""
    step, scale, indices = tf.train.get_or_create_global_step(), t.uniform(4, 2), t.feed([3, 0, 3])
    loss = 0
    for resource in (False, True):
        dense, table = (tf.Variable(_START, name=name, use_resource=resource) for name in ("dense", "table"))
        loss += tf.reduce_sum(curve(dense) * scale) + tf.reduce_sum(curve(tf.gather(table, indices)) * scale[:3])
    optimizer = make(step)
    train = optimizer.minimize(loss, step)
    for _ in range(3):
        t.run(train)
    described = [train.name, train.type, optimizer.get_slot_names(), [v.name for v in optimizer.variables()]]
    return described, t.run(tf.global_variables())


def _optimizer(path, *args, **kwargs):
    def case(tf, t):
        module = tf.contrib.opt if path.startswith("contrib.") else tf.train
        # TensorFlow's weight decay races with a gradient that reads the variable.
        curve = tf.negative if path.endswith("W") else tf.square
        return _train(tf, t, lambda _: getattr(module, path.rpartition(".")[2] + "Optimizer")(*args, **kwargs), curve)

    return case


gradient_descent = _optimizer("GradientDescent", 0.1)
momentum = _optimizer("Momentum", 0.1, 0.9)
nesterov = _optimizer("Momentum", lambda: 0.1, 0.9, use_nesterov=True)
adam = _optimizer("Adam", 0.1, 0.8, epsilon=0.01)
rms_prop = _optimizer("RMSProp", 0.1, momentum=0.5)
centered_rms_prop = _optimizer("RMSProp", 0.1, centered=True)
adagrad = _optimizer("Adagrad", 0.1)
adadelta = _optimizer("Adadelta", 1.0, epsilon=0.01)
ftrl = _optimizer("Ftrl", 0.5, l1_regularization_strength=0.3, l2_regularization_strength=0.1)
ftrl_with_shrinkage = _optimizer("Ftrl", 0.5, -0.3, l2_shrinkage_regularization_strength=0.1, linear_name="lin")
proximal_descent = _optimizer("ProximalGradientDescent", 0.1, 0.5, 0.2)
proximal_adagrad = _optimizer("ProximalAdagrad", 0.1, 0.2, 0.5, 0.2)
nadam = _optimizer("contrib.Nadam", 0.1)
ada_max = _optimizer("contrib.AdaMax", 0.1)
lazy_adam = _optimizer("contrib.LazyAdam", 0.1)
adam_with_decay = _optimizer("contrib.AdamW", 0.05, 0.1)
momentum_with_decay = _optimizer("contrib.MomentumW", 0.05, 0.1, 0.5)


def adagrad_dual_averaging(tf, t):
    return _train(tf, t, lambda step: tf.train.AdagradDAOptimizer(0.5, step, 0.1, 0.1, 0.2), tf.square)


def added_weight_decay(tf, t):
    kind = tf.contrib.opt.extend_with_decoupled_weight_decay(tf.train.AdagradOptimizer)
    a, b = tf.Variable(1.0), tf.Variable(1.0)
    t.run(kind(0.5, learning_rate=0.1).apply_gradients([(1.0, a), (1.0, b)], decay_var_list=[a]))
    t.skip_names()
    return a, b


def names_of_update_ops(tf, t):
    step = tf.train.create_global_step()
    v = tf.Variable([1.0, 2.0], name="v", constraint=lambda x: tf.maximum(x, 0.95))
    w = tf.Variable(np.ones(2), name="w")
    pairs = [(t.uniform(2, low=0.5), v), (t.uniform(2, dtype=np.float64), w), (None, step)]
    train = tf.train
    optimizers = [train.AdamOptimizer(0.1), train.MomentumOptimizer(0.1, 0.5), train.RMSPropOptimizer(0.1)]
    optimizers += [train.GradientDescentOptimizer(0.1), train.AdagradOptimizer(0.1), train.AdadeltaOptimizer()]
    steps = [each.apply_gradients(pairs, step if index % 2 else None) for index, each in enumerate(optimizers)]
    for each in steps:
        t.run(each)
    return v, w, train.global_step(t.session, step), [op.name for op in tf.get_collection(tf.GraphKeys.TRAIN_OP)]


def slots_of_unusual_variables(tf, t):
    t.skip_names()
    with tf.variable_scope("model"):
        parts = tf.get_variable("p", initializer=tf.ones([4]), partitioner=tf.fixed_size_partitioner(2))
        loose = tf.Variable(t.feed([1.0, 2.0], shape=None), validate_shape=False)
        optimizer = tf.train.AdamOptimizer(0.1)
        loss = tf.reduce_sum(parts) + tf.reduce_sum(loose * loose)
        t.run([optimizer.minimize(loss), tf.train.AdagradOptimizer(0.1).minimize(loss)][0])
    info = optimizer.get_slot(list(parts)[1], "v")._save_slice_info
    return [v.name for v in tf.global_variables()], info.full_name, info.spec, t.run(loose)


def subclassed_optimizer(tf, t):
    class Signs(tf.train.Optimizer):
        def _create_slots(self, var_list):
            self._create_non_slot_variable(0.5, "rate", var_list[0])
            for var in var_list:
                self._zeros_slot(var, "total", self._name)
                self._get_or_make_slot(var, tf.ones(var.shape), "ones", self._name)

        def _apply_dense(self, grad, var):
            rate = self._get_non_slot_variable("rate", var.graph)
            return tf.group(var.assign_sub(rate * tf.sign(grad)), self.get_slot(var, "total").assign_add(grad))

        def _apply_sparse(self, grad, var):
            return tf.scatter_sub(var, grad.indices, tf.sign(grad.values))

        _resource_apply_dense = _apply_dense

        def _resource_apply_sparse(self, grad, var, indices):
            return tf.scatter_sub(var, indices, tf.sign(grad))

    return _train(tf, t, lambda _: Signs(False, "Signs"), tf.square)


def computing_gradients(tf, t):
    v, unused, optimizer = tf.Variable([1.0, 2.0]), tf.Variable(0.0), tf.train.GradientDescentOptimizer(1.0)
    loss, constant = v * v, tf.constant(1.0)
    found = [
        optimizer.compute_gradients(loss, gate_gradients=gate, grad_loss=tf.constant([1.0, 3.0]))
        for gate in (optimizer.GATE_NONE, optimizer.GATE_OP, optimizer.GATE_GRAPH)
    ]
    mistakes = [
        lambda: optimizer.minimize(constant),
        lambda: optimizer.minimize(loss, var_list=[]),
        lambda: optimizer.minimize(tf.constant(1)),
        lambda: optimizer.apply_gradients([]),
        lambda: optimizer.apply_gradients([(None, unused)]),
        lambda: optimizer.apply_gradients([(constant, v)]),
        lambda: tf.train.AdagradOptimizer(0.1, 0.0),
    ]
    return found, optimizer.get_name(), [t.raises(each) for each in mistakes]


def update_ops_without_an_optimizer(tf, t):
    var, m, v = (tf.Variable([1.0, 2.0]) for _ in range(3))
    held, velocity = (tf.Variable([1.0, 2.0], use_resource=True) for _ in range(2))
    grad, ops = t.uniform(2), tf.raw_ops
    steps = [
        ops.ApplyAdaMax(var=var, m=m, v=v, beta1_power=0.9, lr=0.1, beta1=0.9, beta2=0.5, epsilon=0.1, grad=grad),
        ops.ResourceApplyAdagradV2(var=held.handle, accum=velocity.handle, lr=0.1, epsilon=0.1, grad=grad),
        ops.ResourceApplyKerasMomentum(var=held.handle, accum=velocity.handle, lr=0.1, grad=grad, momentum=0.5),
    ]
    for step in steps:
        t.run(step)
    return tf.global_variables()


def schedules(tf, t):
    tf.set_random_seed(1)
    step, train = t.feed(np.int64(0)), tf.train
    rates = [
        train.exponential_decay(0.1, step, 10, 0.5),
        train.exponential_decay(0.1, step, 10, 0.5, staircase=True, name="stairs"),
        train.natural_exp_decay(0.1, step, 10, 0.5),
        train.inverse_time_decay(0.1, step, 10, 0.5, staircase=True),
        train.polynomial_decay(0.1, step, 10, 0.01, 2.0),
        train.polynomial_decay(0.1, step, 10, cycle=True),
        train.cosine_decay(0.1, step, 20, 0.1),
        train.cosine_decay_restarts(0.1, step, 4, m_mul=0.5),
        train.cosine_decay_restarts(0.1, step, 4, 1.0),
        train.linear_cosine_decay(0.1, step, 20),
        train.noisy_linear_cosine_decay(0.1, step, 20),
    ]
    return [t.run(rates, {step: each}) for each in (0, 7, 10, 25)]


def piecewise_schedule(tf, t):
    step = t.feed(np.int64(0))
    rate = tf.train.piecewise_constant(step, [5, 10], [1.0, 0.5, 0.1])
    return [t.run(rate, {step: each}) for each in (0, 5, 6, 10, 11)]


def moving_averages(tf, t):
    step, x = tf.train.get_or_create_global_step(), t.uniform(2)
    v, w = tf.Variable([1.0, 2.0], name="v"), tf.Variable(3.0, name="w", use_resource=True)
    average = tf.train.ExponentialMovingAverage(0.9, step, zero_debias=True)
    before = [average.average(v), average.average_name(v)]
    update, move = average.apply([v, w, x]), tf.group(v.assign_add(x), w.assign(5.0), step.assign_add(20))
    for _ in range(2):
        t.run(move)
        t.run(update)
    restored = {name: each.name for name, each in average.variables_to_restore().items()}
    return before, restored, average.average_name(x), tf.global_variables(), tf.moving_average_variables()


def global_step(tf, t):
    found = [tf.train.get_global_step()]
    tf.Variable(4, name="global_step")
    found += [tf.train.get_or_create_global_step().name, t.raises(tf.train.create_global_step)]
    return found, t.raises(lambda: tf.train.assert_global_step(tf.constant(1.0)))


def averaging_functions(tf, t):
    averages, x = importlib.import_module(tf.__name__ + ".python.training.moving_averages"), t.uniform(2)
    unbiased = tf.Variable(tf.zeros([2]), name="mean")
    moves = [averages.assign_moving_average(unbiased, x, 0.9), averages.weighted_moving_average(x, 0.5, t.feed(2.0))]
    return t.run(moves), moves


def averaging_optimizer(tf, t):
    v = tf.Variable([1.0, 2.0], name="v")
    optimizer = tf.contrib.opt.MovingAverageOptimizer(tf.train.GradientDescentOptimizer(0.1), 0.5)
    train, saver = optimizer.minimize(v * v), optimizer.swapping_saver()
    t.run(train)
    path = saver.save(t.session, os.path.join(t.folder, "model"), write_meta_graph=False)
    return v, tf.train.load_variable(path, "v")


def hyperparameters(tf, t):
    given = tf.contrib.training.HParams(rate=0.1, layers=[1, 2], name="a", on=False, count=3)
    given.parse("rate=1e-3,layers=[4, 5,6], name=b c,on=true").set_hparam("count", 4)
    seen = [given.values(), str(given), repr(given), given.to_json(sort_keys=True), "rate" in given, given.get("x", 1)]
    given.add_hparam("extra", None)
    given.del_hparam("name")
    given.parse_json('{"rate": 2, "extra": "x"}').override_from_dict({"on": False})
    mistakes = [lambda text=text: given.parse(text) for text in ("count=1.5", "nothing=1", "count", "count=1,count=2")]
    mistakes += [lambda pair=pair: given.set_hparam(*pair) for pair in (("on", 1), ("layers", 1), ("other", 1))]
    indexed = tf.contrib.training.parse_values("a[1]=2,b=3", {"a": int}, ignore_unknown=True)
    return seen, given.values(), [t.raises(each) for each in mistakes], indexed["a"][1]


def clusters(tf, t):
    cluster = tf.train.ClusterSpec({"ps": ["a:1", "b:1"], "worker": {1: "c:1"}})
    with tf.device(tf.train.replica_device_setter(cluster=cluster, worker_device="/job:worker/task:1")):
        made = [tf.Variable(1.0) for _ in range(3)]
        with tf.device("/cpu:0"):
            made.append(made[0] * 2)
    described = [str(cluster), cluster.jobs, cluster.job_tasks("worker"), cluster.num_tasks("ps")]
    same = tf.train.ClusterSpec(cluster.as_cluster_def()) == cluster
    return described, same, [each.device for each in made], tf.train.replica_device_setter()


def _model(tf, t):
    t.skip_names()
    step, v = tf.train.get_or_create_global_step(), tf.Variable(4.0, name="v")
    tf.summary.scalar("loss", v * v)
    return step, v, tf.train.GradientDescentOptimizer(0.1).minimize(v * v, step)


def _events(tf, folder):
    files = sorted(name for name in os.listdir(folder) if "tfevents" in name)
    events = [event for name in files for event in tf.train.summary_iterator(os.path.join(folder, name))]
    return [
        [event.step, event.WhichOneof("what"), event.session_log.status, [value.tag for value in event.summary.value]]
        for event in events
    ]


def monitored_training(tf, t):
    step, v, train = _model(tf, t)
    periods, seen = {"save_checkpoint_steps": 3, "save_summaries_steps": 2, "log_step_count_steps": 4}, []
    for stop in (tf.train.StopAtStepHook(last_step=5), tf.train.StopAtStepHook(num_steps=2)):
        final = tf.train.FinalOpsHook([step, v])
        with tf.train.MonitoredTrainingSession(checkpoint_dir=t.folder, hooks=[stop, final], **periods) as session:
            seen.append(t.raises(lambda: tf.constant(1)))
            while not session.should_stop():
                session.run(train)
            seen.append(t.raises(lambda: session.run(train)))
        seen += [final.final_ops_values, session.should_stop(), session.graph]
    tf.summary.FileWriterCache.clear()
    return seen, sorted(name for name in os.listdir(t.folder) if "tfevents" not in name), _events(tf, t.folder)


def hooks(tf, t):
    step, v, train = _model(tf, t)
    x, calls = tf.placeholder(tf.float32), []
    root = tf.sqrt(v - x, name="root")

    class Watcher(tf.train.SessionRunHook, tf.train.CheckpointSaverListener):
        def before_run(self, run_context):
            calls.append(run_context.original_args.fetches is train)
            return tf.train.SessionRunArgs({"x": x})

        def after_run(self, run_context, run_values):
            calls.append(run_values.results)

        def after_save(self, session, global_step_value):
            calls.append(["saved", int(global_step_value)])

        def end(self, session, global_step_value=None):
            calls.append("end")

    def log(values):
        calls.append(values)
        return ""

    watcher = Watcher()
    used = [
        watcher,
        tf.train.FeedFnHook(lambda: {x: 2.2}),
        tf.train.NanTensorHook(root, fail_on_nan_loss=False),
        tf.train.LoggingTensorHook({"x": "Placeholder"}, 2, formatter=log),
        tf.train.GlobalStepWaiterHook(0),
        tf.train.CheckpointSaverHook(t.folder, save_steps=100, listeners=[watcher]),
        tf.train.StopAtStepHook(3),
    ]
    scaffold = tf.train.Scaffold(init_fn=lambda scaffold, session: v.load(40.0, session))
    with tf.train.SingularMonitoredSession(used, tf.train.Scaffold(copy_from_scaffold=scaffold)) as session:
        while not session.should_stop():
            session.run(train)
        calls.append(session.raw_session().run([step, v]))
    tf.summary.FileWriterCache.clear()
    with tf.train.MonitoredSession(hooks=[tf.train.NanTensorHook(root)]) as session:
        calls.append(t.raises(lambda: session.run(v, {x: 9.0})))
    return calls


def recovery_and_the_end_of_input(tf, t):
    step, _, train = _model(tf, t)
    count, seen = tf.Variable(0).count_up_to(2), []

    def fail_once(step_context):
        step_context.run_with_hooks(train)
        seen.append(step_context.run_with_hooks(step))
        if len(seen) == 2:
            raise tf.errors.AbortedError(None, None, "lost")

    with tf.train.MonitoredSession(tf.train.ChiefSessionCreator()) as session:
        session.run_step_fn(fail_once)
        session.run_step_fn(fail_once)
        while not session.should_stop():
            seen.append(session.run(count))
    return seen, t.raises(session.close)


def timers(tf, t):
    timer, due = tf.train.SecondOrStepTimer(every_steps=3), []
    for step in range(1, 9):
        if timer.should_trigger_for_step(step):
            due.append([step, timer.update_last_triggered_step(step)[1]])
    return due, timer.last_triggered_step(), t.raises(tf.train.SecondOrStepTimer)


def profiling(tf, t):
    _, _, train = _model(tf, t)
    with tf.train.MonitoredSession(hooks=[tf.train.ProfilerHook(2, output_dir=t.folder)]) as session:
        for _ in range(4):
            session.run(train)
    tf.summary.FileWriterCache.clear()
    return sorted(name for name in os.listdir(t.folder) if "timeline" in name)


def session_manager(tf, t):
    _, v, _ = _model(tf, t)
    saver, init = tf.train.Saver(), tf.global_variables_initializer()
    manager = tf.train.SessionManager(ready_op=tf.report_uninitialized_variables(), recovery_wait_secs=1)
    seen = [
        manager.recover_session("", saver, t.folder)[1],
        t.raises(lambda: manager.prepare_session("", v.initializer)),
    ]
    seen.append(t.raises(lambda: manager.wait_for_session("", max_wait_secs=0)))
    saver.save(manager.prepare_session("", init, init_fn=lambda s: v.load(7.0, s)), os.path.join(t.folder, "m"))
    session, restored = manager.recover_session("", saver, t.folder)
    return seen, restored, session.run(v)


def supervisor(tf, t):
    step, v, train = _model(tf, t)
    chief = tf.train.Supervisor(logdir=t.folder, save_summaries_secs=0, save_model_secs=0)
    with chief.managed_session() as session:
        session.run(train)
        chief.summary_computed(session, session.run(chief.summary_op))
        chief.saver.save(session, chief.save_path, chief.global_step)
    events, seen = _events(tf, t.folder), [chief.should_stop()]

    def one_step(session):
        session.run(train)
        seen.append(session.run([step, v]))
        chief.request_stop()

    def fail():
        with chief.managed_session():
            raise KeyError("mine")

    tf.train.basic_train_loop(chief, one_step)
    return events, seen, t.raises(fail), tf.get_default_graph().finalized


def raw_sparse_updates_apply_repeats_in_turn(tf, t):
    t.skip_names()
    grad, indices = t.uniform(6, 2), t.feed([1, 3, 1, 0, 1, 3])
    rules = {
        "Adagrad": ("var accum", {}),
        "Momentum": ("var accum", {"momentum": 0.9}),
        "Adadelta": ("var accum accum_update", {"rho": 0.9, "epsilon": 0.1}),
        "RMSProp": ("var ms mom", {"rho": 0.9, "momentum": 0.5, "epsilon": 0.1}),
        "Ftrl": ("var accum linear", {"l1": 0.1, "l2": 0.2, "lr_power": -0.5}),
        "ProximalAdagrad": ("var accum", {"l1": 0.1, "l2": 0.2}),
    }
    steps, held = [], []
    for name, (slots, settings) in rules.items():
        for prefix in ("", "Resource"):
            made = {slot: tf.Variable(np.ones((4, 2), "f"), use_resource=bool(prefix)) for slot in slots.split()}
            inputs = {slot: each.handle if prefix else each for slot, each in made.items()}
            build = getattr(tf.raw_ops, f"{prefix}SparseApply{name}")
            steps.append(build(lr=0.5, grad=grad, indices=indices, **inputs, **settings))
            held.append(made)
    # One thread, since TensorFlow's rows would race.
    session = tf.Session(config=tf.ConfigProto(intra_op_parallelism_threads=1))
    session.run(tf.global_variables_initializer())
    session.run(steps, t.feeds)
    return session.run(held)
