"""Every built-in layer of Keras, some ways to join them and a few applications, in each format."""

import _keras_models

from crossload import KerasCase, SkipCase


class InHdf5(KerasCase):
    name = "keras_h5"
    suffix = ".h5"
    source = ""
    variants = {
        "Activation": {"source": "Activation('gelu')(x(3, 4))"},
        "ActivityRegularization": {"source": "ActivityRegularization(0.1)(x(3, 4))"},
        "Add": {"source": "Add()([x(4), x(4)])"},
        "AdditiveAttention": {"source": "AdditiveAttention()([x(3, 4), x(5, 4)])"},
        "AlphaDropout": {"source": "AlphaDropout(0.2)(x(3, 4))"},
        "Attention": {"source": "Attention(use_scale=True)([x(3, 4), x(5, 4)])"},
        "Average": {"source": "Average()([x(4), x(4)])"},
        "AveragePooling1D": {"source": "AveragePooling1D(2, 1)(x(6, 2))"},
        "AveragePooling2D": {"source": "AveragePooling2D(2, 1)(x(6, 6, 2))"},
        "AveragePooling3D": {"source": "AveragePooling3D(2, 1)(x(4, 4, 4, 2))"},
        "BatchNormalization": {"source": "BatchNormalization()(x(3, 4))"},
        "Bidirectional": {"source": "Bidirectional(LSTM(3))(x(3, 4))"},
        "CategoryEncoding": {"source": "CategoryEncoding(5)(ids(3))"},
        "CenterCrop": {"source": "CenterCrop(4, 4)(x(6, 6, 3))"},
        "Concatenate": {"source": "Concatenate()([x(4), x(4)])"},
        "Conv1D": {"source": "Conv1D(3, 2, dilation_rate=2)(x(6, 2))"},
        "Conv1DTranspose": {"source": "Conv1DTranspose(3, 2, 2)(x(6, 2))"},
        "Conv2D": {"source": "Conv2D(3, 2, dilation_rate=2)(x(6, 6, 2))"},
        "Conv2DTranspose": {"source": "Conv2DTranspose(3, 2, 2)(x(6, 6, 2))"},
        "Conv3D": {"source": "Conv3D(3, 2, dilation_rate=2)(x(4, 4, 4, 2))"},
        "Conv3DTranspose": {"source": "Conv3DTranspose(3, 2, 2)(x(4, 4, 4, 2))"},
        "ConvLSTM1D": {"source": "ConvLSTM1D(2, 2)(x(2, 6, 2))"},
        "ConvLSTM2D": {"source": "ConvLSTM2D(2, 2)(x(2, 6, 6, 2))"},
        "ConvLSTM3D": {"source": "ConvLSTM3D(2, 2)(x(2, 4, 4, 4, 2))"},
        "Cropping1D": {"source": "Cropping1D(1)(x(6, 2))"},
        "Cropping2D": {"source": "Cropping2D(1)(x(6, 6, 2))"},
        "Cropping3D": {"source": "Cropping3D(1)(x(4, 4, 4, 2))"},
        "Dense": {"source": "Dense(3, 'swish', kernel_regularizer='l2')(x(3, 4))"},
        "DepthwiseConv1D": {"source": "DepthwiseConv1D(2)(x(6, 2))"},
        "DepthwiseConv2D": {"source": "DepthwiseConv2D(2)(x(6, 6, 2))"},
        "Discretization": {"source": "looked_up(Discretization([-1.5, 0.0, 1.5])(x(3)))"},
        "Dot": {"source": "Dot(1, normalize=True)([x(4), x(4)])"},
        "Dropout": {"source": "Dropout(0.2)(x(3, 4))"},
        "ELU": {"source": "ELU(0.5)(x(3, 4))"},
        "EinsumDense": {"source": "EinsumDense('abc,cd->abd', (3, 2))(x(3, 4))"},
        "Embedding": {"source": "GRU(3)(Embedding(9, 3, mask_zero=True)(ids(5)))"},
        "Flatten": {"source": "Flatten()(x(3, 4))"},
        "GRU": {"source": "GRU(3)(x(3, 4))"},
        "GRUCell": {"source": "RNN(GRUCell(3))(x(3, 4))"},
        "GaussianDropout": {"source": "GaussianDropout(0.2)(x(3, 4))"},
        "GaussianNoise": {"source": "GaussianNoise(0.2)(x(3, 4))"},
        "GlobalAveragePooling1D": {"source": "GlobalAveragePooling1D()(x(6, 2))"},
        "GlobalAveragePooling2D": {"source": "GlobalAveragePooling2D()(x(6, 6, 2))"},
        "GlobalAveragePooling3D": {"source": "GlobalAveragePooling3D()(x(4, 4, 4, 2))"},
        "GlobalMaxPooling1D": {"source": "GlobalMaxPooling1D()(x(6, 2))"},
        "GlobalMaxPooling2D": {"source": "GlobalMaxPooling2D()(x(6, 6, 2))"},
        "GlobalMaxPooling3D": {"source": "GlobalMaxPooling3D()(x(4, 4, 4, 2))"},
        "GroupNormalization": {"source": "GroupNormalization(2)(x(3, 4))"},
        "HashedCrossing": {"source": "looked_up(HashedCrossing(5)((ids(1), ids(1))))"},
        "Hashing": {"source": "looked_up(Hashing(5)(text()))"},
        "Identity": {"source": "Identity()(x(3, 4))"},
        "IntegerLookup": {"source": "looked_up(IntegerLookup(vocabulary=[4, 2])(ids(3)))"},
        "LSTM": {"source": "LSTM(3)(x(3, 4))"},
        "LSTMCell": {"source": "RNN(LSTMCell(3))(x(3, 4))"},
        "Lambda": {"source": "Lambda(lambda t: t[:, 1:] * 2 + 1)(x(4))"},
        "LayerNormalization": {"source": "LayerNormalization()(x(3, 4))"},
        "LeakyReLU": {"source": "LeakyReLU(0.1)(x(3, 4))"},
        "LocallyConnected1D": {"source": "LocallyConnected1D(3, 2)(x(6, 2))"},
        "LocallyConnected2D": {"source": "LocallyConnected2D(3, 2)(x(6, 6, 2))"},
        "Masking": {"source": "LSTM(3)(Masking()(x(5, 2)))"},
        "MaxPooling1D": {"source": "MaxPooling1D(2, 1)(x(6, 2))"},
        "MaxPooling2D": {"source": "MaxPooling2D(2, 1)(x(6, 6, 2))"},
        "MaxPooling3D": {"source": "MaxPooling3D(2, 1)(x(4, 4, 4, 2))"},
        "Maximum": {"source": "Maximum()([x(4), x(4)])"},
        "Minimum": {"source": "Minimum()([x(4), x(4)])"},
        "MultiHeadAttention": {"source": "MultiHeadAttention(2, 3)(x(3, 4), x(5, 4))"},
        "Multiply": {"source": "Multiply()([x(4), x(4)])"},
        "Normalization": {"source": "Normalization()(x(3, 4))"},
        "PReLU": {"source": "PReLU('ones')(x(3, 4))"},
        "Permute": {"source": "Permute((2, 1))(x(3, 4))"},
        "RandomBrightness": {"source": "RandomBrightness(0.2, (-9, 9))(x(6, 6, 3))"},
        "RandomContrast": {"source": "RandomContrast(0.2)(x(6, 6, 3))"},
        "RandomCrop": {"source": "RandomCrop(6, 6)(x(6, 6, 3))"},
        "RandomFlip": {"source": "RandomFlip()(x(6, 6, 3))"},
        "RandomHeight": {"source": "GlobalMaxPooling2D()(RandomHeight(0.2)(x(6, 6, 3)))"},
        "RandomRotation": {"source": "RandomRotation(0.2)(x(6, 6, 3))"},
        "RandomTranslation": {"source": "RandomTranslation(0.2, 0.2)(x(6, 6, 3))"},
        "RandomWidth": {"source": "GlobalMaxPooling2D()(RandomWidth(0.2)(x(6, 6, 3)))"},
        "RandomZoom": {"source": "RandomZoom(0.2)(x(6, 6, 3))"},
        "ReLU": {"source": "ReLU(2.0, 0.1)(x(3, 4))"},
        "RepeatVector": {"source": "RepeatVector(2)(x(4))"},
        "Rescaling": {"source": "Rescaling(0.5, 1.0)(x(3, 4))"},
        "Reshape": {"source": "Reshape((2, 6))(x(3, 4))"},
        "Resizing": {"source": "Resizing(4, 5)(x(6, 6, 3))"},
        "SeparableConv1D": {"source": "SeparableConv1D(3, 2)(x(6, 2))"},
        "SeparableConv2D": {"source": "SeparableConv2D(3, 2)(x(6, 6, 2))"},
        "SimpleRNN": {"source": "SimpleRNN(3)(x(3, 4))"},
        "SimpleRNNCell": {"source": "RNN(SimpleRNNCell(3))(x(3, 4))"},
        "Softmax": {"source": "Softmax()(x(3, 4))"},
        "SpatialDropout1D": {"source": "SpatialDropout1D(0.2)(x(6, 2))"},
        "SpatialDropout2D": {"source": "SpatialDropout2D(0.2)(x(6, 6, 2))"},
        "SpatialDropout3D": {"source": "SpatialDropout3D(0.2)(x(4, 4, 4, 2))"},
        "StackedRNNCells": {"source": "RNN([GRUCell(3), LSTMCell(2)])(x(3, 4))"},
        "StringLookup": {"source": "looked_up(StringLookup(vocabulary=WORDS)(text()))"},
        "Subtract": {"source": "Subtract()([x(4), x(4)])"},
        "TextVectorization": {"source": "looked_up(vectorizer()(text()))"},
        "ThresholdedReLU": {"source": "ThresholdedReLU(0.5)(x(3, 4))"},
        "TimeDistributed": {"source": "TimeDistributed(Dense(3))(x(3, 4))"},
        "UnitNormalization": {"source": "UnitNormalization()(x(3, 4))"},
        "UpSampling1D": {"source": "UpSampling1D(2)(x(6, 2))"},
        "UpSampling2D": {"source": "UpSampling2D(2)(x(6, 6, 2))"},
        "UpSampling3D": {"source": "UpSampling3D(2)(x(4, 4, 4, 2))"},
        "ZeroPadding1D": {"source": "ZeroPadding1D(1)(x(6, 2))"},
        "ZeroPadding2D": {"source": "ZeroPadding2D(1)(x(6, 6, 2))"},
        "ZeroPadding3D": {"source": "ZeroPadding3D(1)(x(4, 4, 4, 2))"},
        "hard_sigmoid": {"source": "Dense(3, 'hard_sigmoid')(x(4))"},
        "hard_sigmoid_gates": {"source": "GRU(3, recurrent_activation='hard_sigmoid')(x(3, 4))"},
        "nested": {"source": "shared(Sequential([Dense(3), BatchNormalization()]))"},
        "operators": {"source": "(x(4) * 0.5 + x(4))[:, 1:]"},
        "recurrent_state": {"source": "LSTM(2)(x(3, 4), LSTM(2, return_state=True)(x(3, 4))[1:])"},
        "shared": {"source": "shared(Dense(3))"},
        "slash": {"source": "Dense(3, name='block/dense')(x(4))"},
        "MobileNetV2": {"source": "application('MobileNetV2')"},
        "MobileNet": {"source": "application('MobileNet')"},
        "EfficientNetB0": {"source": "application('EfficientNetB0')"},
    }

    def build(self):
        try:
            return _keras_models.build(self.source, self.suffix)
        except _keras_models.Missing as error:
            raise SkipCase(str(error)) from None


class InSavedModel(InHdf5):
    name = "keras_savedmodel"
    suffix = ""


class InZip(InHdf5):
    name = "keras_zip"
    suffix = ".keras"


# Of the releases that have these two layers, none can save them in the other formats.
class GroupedAttention(InZip):
    name = "keras_zip_GroupQueryAttention"
    source = "GroupQueryAttention(2, 4, 2)(x(3, 4), x(5, 4))"
    variants = {}


class SpectralInZip(InZip):
    name = "keras_zip_SpectralNormalization"
    source = "SpectralNormalization(Dense(3))(x(3, 4))"
    variants = {}


class SpectralInHdf5(SpectralInZip):
    name = "keras_h5_SpectralNormalization"
    suffix = ".h5"
