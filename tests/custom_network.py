"""A file for `--custom` that runs on Keras 3 under both backends, and on Keras 2.6."""

from keras import layers


class Scaled(layers.Layer):
    """Nests two convolutions, and has a weight of its own without any axis."""

    def __init__(self, width):
        super().__init__()
        self.first = layers.Conv2D(width, 1, activation="relu")
        self.second = layers.Conv2D(width, 1)

    def build(self, shape):
        self.scale = self.add_weight(name="scale", shape=(), initializer="ones")
        self.first.build(shape)
        self.second.build(shape)

    def call(self, x):
        return self.scale * self.second(self.first(x))


def trunk(x, config):
    for _ in range(config.trunk_layers):
        inner = layers.Conv2D(config.conv_width, 3, padding="same", use_bias=False)(x)
        inner = layers.Activation("tanh")(layers.BatchNormalization(momentum=0.9)(inner))
        x = layers.Add()([x, Scaled(config.conv_width)(inner)])
    return layers.Conv2D(config.conv_width, 1, activation="relu", name="stem")(x)  # a taken name


def extra_loss(outputs, examples):
    """Pulls the logit of the first point towards 3, which the other losses have no use for."""
    return 0.1 * examples.policy_weight * (outputs["policy"][:, 0] - 3) ** 2
