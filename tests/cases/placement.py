def devices_merge_and_updates_follow_their_variable(tf, t):
    with tf.device("/job:worker/cpu:0"):
        variable = tf.Variable(1.0, name="v")
        with tf.device("/gpu:1"):
            doubled, update = variable * 2, tf.assign_add(variable, 1.0)
        with tf.device(None):
            free = tf.constant(0)
    with tf.device(lambda op: "/cpu:0" if op.type == "Const" else "/gpu:0"):
        chosen = tf.negative(3.0)
    tensors = [doubled, update, free, chosen, chosen.op.inputs[0]]
    return [(each.device, each.op.colocation_groups()) for each in tensors]
