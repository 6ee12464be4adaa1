"""The trunk that `model.safetensors` was made with. Like the model, it never changes."""

from keras import layers


def trunk(x, config):
    inner = layers.BatchNormalization(momentum=0.9)(layers.SeparableConv2D(8, 3, padding="same")(x))
    inner = layers.Conv2D(8, 1, activation="tanh", name="mix")(inner)
    return layers.Add()([x, layers.Conv2D(config.conv_width, 1)(inner)])
