"""A direct call of a `tf.function` does what the usual call does."""

import numpy as np
import pytest
import tensorflow as tf

from dual_net.backends import tf_direct_call


@pytest.mark.parametrize("xla", [False, True])
def test_it_reads_its_arguments_and_what_the_function_captured(xla):
    variable, constant = tf.Variable(2.0), tf.constant([10.0, 20.0])
    function = tf.function(
        lambda weights, bits: variable * weights * tf.cast(bits, tf.float32) + constant,
        jit_compile=xla,
        autograph=False,
    )
    call = tf_direct_call.for_arguments(function, tf.ones(2), np.zeros(2, np.uint8))
    assert call(tf.constant([3.0, 4.0]), np.uint8([1, 0])).numpy().tolist() == [16, 20]
    variable.assign(-1.0)
    assert call(tf.constant([3.0, 4.0]), np.uint8([0, 1])).numpy().tolist() == [10, 16]


def test_xla_still_compiles_the_function():
    def call(xla):
        def digits(number):  # XLA has no strings.
            return tf.strings.length(tf.strings.as_string(number))

        function, number = tf.function(digits, jit_compile=xla, autograph=False), np.int32([123])
        return tf_direct_call.for_arguments(function, number)(number).numpy().tolist()

    assert call(xla=False) == [3]
    with pytest.raises(tf.errors.InvalidArgumentError, match="XLA"):
        call(xla=True)
